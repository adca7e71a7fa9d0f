//! Listing a folder, with an end even if the service's pages have none.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::{TryStreamExt, stream};
use http::{Method, Request, Response, Uri};
use opendal::raw::Operation;
use opendal::{Buffer, Error, ErrorKind, HttpBody, HttpTransport, HttpTransporter, Operator};

use super::{check_key, describe, with_transport};
use crate::{Entry, Store};

pub(super) async fn list(operator: &Operator, folder: &str) -> io::Result<Vec<Entry>> {
    let folder = folder.trim_start_matches('/');
    let folder = format!("{}/", folder.strip_suffix('/').unwrap_or(folder));
    check_key(operator, &folder)?;
    let is_xml = matches!(operator.info().scheme(), "s3" | "azblob" | "oss");
    let paged = with_transport(operator, |inner| NewPagesOnly { inner, is_xml, pages: Mutex::default() });
    let mut lister = paged.lister(&folder).await.map_err(describe)?;

    let mut listed = BTreeMap::new();
    let mut repeats = 0;
    while let Some(entry) = lister.try_next().await.map_err(describe)? {
        if listed.insert(entry.path().to_owned(), entry).is_some() {
            repeats += 1;
        }
        // Pages may overlap a little. This many repeats are the same page under ever new tokens.
        if repeats > 2 * listed.len() {
            return Err(describe(endless()));
        }
    }
    listed.remove(&folder);

    let mut entries = Vec::new();
    for (path, entry) in &listed {
        let name = entry.name().trim_end_matches('/');
        let size = entry.metadata().content_length();
        if entry.metadata().is_dir() {
            entries.push(Entry::folder(name));
        } else if size > 0 || check_key(operator, path).is_err() {
            entries.push(Entry::file(name, size));
        } else {
            // Some services list no sizes, and Azure lists its marker of a folder as an empty file.
            match Store::stat(operator, path).await {
                Ok(stat) => entries.push(Entry::file(name, stat.size)),
                Err(error) if error.kind() != io::ErrorKind::IsADirectory => return Err(error),
                Err(_) if listed.contains_key(&format!("{path}/")) => {}
                Err(_) => entries.push(Entry::folder(name)),
            }
        }
    }
    Ok(entries)
}

/// A listing that cycles is an error, since the entries so far may be only some of the folder's.
fn endless() -> Error {
    Error::new(ErrorKind::Unexpected, "its listing repeats a page, and would never end")
}

/// The transport of one listing. A page's token is in its URL, so a URL that comes again starts a cycle.
struct NewPagesOnly {
    inner: HttpTransporter,
    is_xml: bool,
    pages: Mutex<HashSet<Uri>>,
}

impl NewPagesOnly {
    fn pages(&self) -> MutexGuard<'_, HashSet<Uri>> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl HttpTransport for NewPagesOnly {
    async fn fetch(&self, request: Request<Buffer>) -> opendal::Result<Response<HttpBody>> {
        if request.method() != Method::GET || request.extensions().get() != Some(&Operation::List) {
            return self.inner.fetch(request).await;
        }
        let page = request.uri().clone();
        if self.pages().contains(&page) {
            return Err(endless());
        }
        let response = self.inner.fetch(request).await?;
        if !response.status().is_success() {
            return Ok(response);
        }
        self.pages().insert(page);
        if self.is_xml { checked_page(response).await } else { Ok(response) }
    }
}

/// OpenDAL takes any XML for a last, empty page, even an error or a proxy's HTML under the status 200.
async fn checked_page(response: Response<HttpBody>) -> opendal::Result<Response<HttpBody>> {
    let (head, mut body) = response.into_parts();
    let page = body.to_buffer().await?.to_bytes();
    let has_element = |start: &[u8]| page.windows(start.len()).any(|window| window == start);
    if !has_element(b"<List") && !has_element(b"<EnumerationResults") {
        return Err(Error::new(ErrorKind::Unexpected, "its answer is no listing").set_temporary());
    }
    Ok(Response::from_parts(head, HttpBody::new(stream::iter([Ok(Buffer::from(page))]), None)))
}
