//! The folders and files of a dataset, as far as they have been listed.
//!
//! Each folder is listed at most once, when a walk first needs it, and keeps what it found. So all scans of
//! a dataset see the same files.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf, is_separator};
use std::sync::{Arc, OnceLock};

use pagehop_base::{Error, Result};
use pagehop_storage::{Child, Entry, Files, Location};

use super::DatasetOptions;
use super::footer::Footer;
use super::glob::{self, Glob, Match, Position};
use super::partition::{self, Partition, Partitions};
use super::tables::refuse_table;

#[derive(Clone)]
pub(super) enum Node {
    File(Arc<ListedFile>),
    Folder(Arc<Folder>),
}

pub(super) struct ListedFile {
    /// Absolute.
    pub(super) location: Location,
    /// Known from the start if the listing told.
    pub(super) size: OnceLock<u64>,
    pub(super) partitions: Partitions,
    pub(super) footer: OnceLock<Arc<Footer>>,
}

impl ListedFile {
    pub(super) fn loaded_footer(&self) -> &Footer {
        self.footer.get().expect("the footer has been loaded")
    }
}

/// A folder, or a location that the user gave. That counts as a folder around whatever it turns out to be.
pub(super) struct Folder {
    /// Absolute.
    pub(super) location: Location,
    pub(super) partitions: Partitions,
    scope: Scope,
    /// The folders on the way here that were left through a symbolic link.
    link_parents: Vec<PathBuf>,
    is_link: bool,
    /// In the order of their paths.
    nodes: OnceLock<Vec<Node>>,
}

/// What belongs to the dataset within a [`Folder`].
enum Scope {
    /// All that is not hidden, at any depth.
    Everything,
    /// What a glob matches from these positions on.
    Glob(Arc<Glob>, Vec<Position>),
    /// A file, a folder or a glob: it is not yet known which.
    Given(Box<Given>),
}

struct Given {
    /// As the user wrote it, which is the part of the path that may hold partitions.
    path: String,
    /// If it can be read as a glob: the absolute location of its plain folders, and the rest.
    glob: Option<(Location, String)>,
    may_be_file: bool,
}

impl Node {
    pub(super) fn partitions(&self) -> &Partitions {
        match self {
            Self::File(file) => &file.partitions,
            Self::Folder(folder) => &folder.partitions,
        }
    }

    pub(super) fn location(&self) -> &Location {
        match self {
            Self::File(file) => &file.location,
            Self::Folder(folder) => &folder.location,
        }
    }

    fn file(location: Location, size: Option<u64>, partitions: Partitions) -> Self {
        let size = size.map_or_else(OnceLock::new, OnceLock::from);
        Self::File(Arc::new(ListedFile { location, size, partitions, footer: OnceLock::new() }))
    }
}

impl Folder {
    fn new(location: Location, partitions: Partitions, scope: Scope) -> Self {
        Self { location, partitions, scope, link_parents: Vec::new(), is_link: false, nodes: OnceLock::new() }
    }

    /// A location that the user gave. Nothing is asked of its store yet.
    pub(super) fn given(
        files: &Files,
        location: &Location,
        may_be_file: bool,
        options: &DatasetOptions,
    ) -> Result<Self> {
        let written = match files.local_path(location)? {
            Some(path) => path.as_path().into(),
            None => location.clone(),
        };
        let (origin, path) = Files::split_at_path(&written);
        // The last name may be a file's, and so gives no partition yet. `..` can only take one away.
        let mut plain_folders = if Path::new(path).ends_with("..") { path } else { parent_of(path) };
        let mut glob = None;
        let is_local_folder = |path: &str| files.is_local(location) && Path::new(path).is_dir();
        if options.globs
            && files.may_list(location)
            && let Some((plain, rest)) = glob::split(path, is_local_folder)
        {
            let is_here = plain.is_empty() && files.is_local(location);
            let base = if is_here { ".".to_owned() } else { format!("{origin}{plain}") };
            glob = Some((absolute(files, location, base.into())?, rest.to_owned()));
            plain_folders = plain;
        }
        let partitions = partitions_on(plain_folders, options)?;
        let given = Given { path: path.to_owned(), glob, may_be_file };
        let absolute = absolute(files, location, written.clone())?;
        Ok(Self::new(absolute, partitions, Scope::Given(Box::new(given))))
    }

    pub(super) fn is_given(&self) -> bool {
        matches!(self.scope, Scope::Given(_))
    }

    /// What it holds, once it has been [listed](Self::list).
    pub(super) fn nodes(&self) -> Option<&[Node]> {
        self.nodes.get().map(Vec::as_slice)
    }

    /// Finds out what it holds, unless that is known.
    pub(super) async fn list(&self, files: &Files, options: &DatasetOptions) -> Result<()> {
        if self.nodes.get().is_some() {
            return Ok(());
        }
        let nodes = match &self.scope {
            Scope::Given(given) => self.resolve(given, files, options).await,
            _ => self.read_nodes(files, options).await,
        };
        let nodes = nodes.map_err(|error| error.in_file(&self.location.to_string()))?;
        // If another scan was quicker, its listing stands.
        self.nodes.get_or_init(|| nodes);
        Ok(())
    }

    /// Lists the folder that a given location has turned out to be, and fails if it has nothing for the dataset.
    pub(super) async fn check_not_empty(&self, files: &Files, options: &DatasetOptions) -> Result<()> {
        if let Some([Node::Folder(top)]) = self.nodes() {
            top.list(files, options).await?;
            if top.nodes().is_some_and(<[Node]>::is_empty) {
                return Err(self.no_match());
            }
        }
        Ok(())
    }

    pub(super) fn no_match(&self) -> Error {
        let cause = io::Error::new(ErrorKind::NotFound, "no data file is there or matches it");
        Error::from(cause).in_file(&self.location.to_string())
    }

    /// Finds out what a given location is. What exists under that very name comes before a glob.
    async fn resolve(&self, given: &Given, files: &Files, options: &DatasetOptions) -> Result<Vec<Node>> {
        let as_file = |size| {
            let partitions = partitions_on(parent_of(&given.path), options)?;
            Ok(vec![Node::file(self.location.clone(), size, partitions)])
        };
        let as_folder = || -> Result<Self> {
            Ok(Self::new(self.location.clone(), partitions_on(&given.path, options)?, Scope::Everything))
        };
        if !files.may_list(&self.location) {
            return as_file(None);
        }
        let is_local = files.is_local(&self.location);
        let names_folder = given.path.is_empty() || given.path.ends_with('/');
        let mut is_empty_file = false;
        if is_local || (given.may_be_file && !names_folder) {
            match files.size(&self.location).await {
                // Some tools mark a folder in a store with an empty object of its name.
                Ok(0) if !is_local => is_empty_file = true,
                Ok(size) => return as_file(Some(size)),
                Err(error) if error.kind() == ErrorKind::IsADirectory => {
                    return Ok(vec![Node::Folder(Arc::new(as_folder()?))]);
                }
                Err(error) if is_absence(&error) => {}
                Err(error) => return Err(error.into()),
            }
        }
        // In a store, a folder exists if something is in it.
        if !is_local {
            let children = match files.children(&self.location).await {
                Err(error) if is_absence(&error) || error.kind() == ErrorKind::Unsupported => Vec::new(),
                children => children?,
            };
            if !children.is_empty() {
                let mut folder = as_folder()?;
                folder.nodes = folder.choose(children, files, options).await?.into();
                return Ok(vec![Node::Folder(Arc::new(folder))]);
            }
        }
        if is_empty_file {
            return as_file(Some(0));
        }
        let Some((base, text)) = &given.glob else {
            return Err(io::Error::new(ErrorKind::NotFound, "there is no such file or folder").into());
        };
        let glob = Arc::new(Glob::parse(text)?);
        let scope = Scope::Glob(glob.clone(), glob.start());
        Ok(vec![Node::Folder(Arc::new(Self::new(base.clone(), self.partitions.clone(), scope)))])
    }

    async fn read_nodes(&self, files: &Files, options: &DatasetOptions) -> Result<Vec<Node>> {
        if self.is_link {
            self.refuse_loop()?;
        }
        if let Scope::Glob(glob, positions) = &self.scope
            && let Some(names) = glob.named_folders(positions)
        {
            let children = names.into_iter().map(|name| Entry::folder(name).into());
            return self.choose(children.collect(), files, options).await;
        }
        match files.children(&self.location).await {
            // A glob may name folders that are not there.
            Err(error) if is_absence(&error) => Ok(Vec::new()),
            children => self.choose(children?, files, options).await,
        }
    }

    fn refuse_loop(&self) -> Result<()> {
        let target = Path::new(self.location.as_str()).canonicalize()?;
        for parent in &self.link_parents {
            if parent.canonicalize()?.starts_with(&target) {
                let cause = format!("the symbolic link makes a loop: it leads back to {}", target.display());
                return Err(io::Error::new(ErrorKind::InvalidInput, cause).into());
            }
        }
        Ok(())
    }

    /// The children that belong to the dataset, in order.
    async fn choose(
        &self,
        mut children: Vec<Child>,
        files: &Files,
        options: &DatasetOptions,
    ) -> Result<Vec<Node>> {
        if options.refuse_tables {
            refuse_table(files, &self.location, &children).await?;
        }
        drop_folder_markers(&mut children);
        children.sort_unstable_by(|a, b| path_bytes(a).cmp(path_bytes(b)));
        let mut nodes = Vec::new();
        for child in children {
            let Some(scope) = self.scope_of(&child, options) else {
                continue;
            };
            let location = self.location.join(&child.name);
            let in_child = |error: Error| error.in_file(&location.to_string());
            if child.is_special {
                let cause = io::Error::new(ErrorKind::NotSeekable, "it is a pipe or device, not a file");
                return Err(in_child(cause.into()));
            }
            if !child.is_folder {
                nodes.push(Node::file(location, child.size, self.partitions.clone()));
                continue;
            }
            let mut partitions = self.partitions.clone();
            if options.partitions {
                partitions = partition::descend(&partitions, &child.name).map_err(in_child)?;
            }
            let mut folder = Self::new(location, partitions, scope);
            folder.link_parents.clone_from(&self.link_parents);
            if child.is_link {
                folder.is_link = true;
                folder.link_parents.push(self.location.as_str().into());
            }
            nodes.push(Node::Folder(Arc::new(folder)));
        }
        Ok(nodes)
    }

    /// What belongs to the dataset within a child. `None` if nothing does.
    fn scope_of(&self, child: &Child, options: &DatasetOptions) -> Option<Scope> {
        let is_hidden = is_hidden(child, options);
        let Scope::Glob(glob, positions) = &self.scope else {
            return (!is_hidden).then_some(Scope::Everything);
        };
        match glob.step(positions, &child.name, is_hidden) {
            Match::Complete => Some(Scope::Everything),
            Match::Partial(next) if child.is_folder => Some(Scope::Glob(glob.clone(), next)),
            _ => None,
        }
    }
}

/// `location`, which is `original` or a part of it, made independent of the working folder.
fn absolute(files: &Files, original: &Location, location: Location) -> Result<Location> {
    if !files.is_local(original) {
        return Ok(location);
    }
    let path = std::path::absolute(location.as_str())?;
    // In a storage with a store of its own, a plain path would mean that store.
    let local = Location::from(path.as_path());
    Ok(if files.is_local(&local) { local } else { format!("file://{}", path.display()).into() })
}

fn parent_of(path: &str) -> &str {
    &path[..path.rfind(is_separator).unwrap_or(0)]
}

/// The partitions on a path of folders.
fn partitions_on(path: &str, options: &DatasetOptions) -> Result<Partitions> {
    let mut partitions = Partitions::default();
    if !options.partitions {
        return Ok(partitions);
    }
    // `a=1/..` is not within `a=1`.
    let mut names = Vec::new();
    for name in path.split(is_separator) {
        match name {
            "" | "." => {}
            ".." => {
                names.pop();
            }
            _ => names.push(name),
        }
    }
    for name in names {
        partitions = partition::descend(&partitions, name)?;
    }
    Ok(partitions)
}

/// Whether an error says that nothing has this name.
fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename)
}

/// Whether it is one of the markers, checksums and unfinished outputs that writers leave beside the data.
fn is_hidden(child: &Child, options: &DatasetOptions) -> bool {
    let name = child.name.as_str();
    if name.starts_with('_') {
        let is_partition = options.partitions && child.is_folder && Partition::parse(name).is_some();
        return !is_partition;
    }
    name.starts_with('.') || name.ends_with("_$folder$")
}

/// Drops the empty objects with which some tools mark a folder in a store.
fn drop_folder_markers(children: &mut Vec<Child>) {
    if !children.iter().any(|child| child.size == Some(0)) {
        return;
    }
    let folders = children.iter().filter(|child| child.is_folder);
    let folder_names: HashSet<String> = folders.map(|folder| folder.name.clone()).collect();
    children.retain(|child| {
        let is_marker =
            child.size == Some(0) && (child.name.is_empty() || folder_names.contains(&child.name));
        !is_marker
    });
}

/// A folder's name with its slash, so that sorting each folder's children sorts the files by their whole paths.
fn path_bytes(child: &Child) -> impl Iterator<Item = u8> {
    let slash: &[u8] = if child.is_folder { b"/" } else { b"" };
    child.name.bytes().chain(slash.iter().copied())
}
