//! From settings as the caller spelt them to those of one bucket, by OpenDAL's names.

use std::collections::BTreeMap;
use std::io;

use super::names::{ANONYMOUS_AUTH_TYPES, Meaning, Names, SERVICES, Setting, USUAL_AUTH_TYPES};
use super::{Service, Settings, invalid};
use crate::store::unsupported;

/// Spark passes on to Hadoop what begins with one of these.
const OUTER_PREFIXES: [&str; 2] = ["spark.hadoop.", "hadoop."];
/// The settings that are valid only with the `access_key_id` that they were issued for.
const SECRETS_OF_A_KEY: [&str; 4] =
    ["secret_access_key", "access_key_secret", "session_token", "security_token"];
/// Longer names get no suggestion, which takes quadratic time.
const MAX_SUGGESTED_LEN: usize = 256;

/// Whose settings are wanted.
#[derive(Default)]
pub(super) struct Scope<'a> {
    /// Or Azure's container.
    pub(super) bucket: &'a str,
    /// Azure's storage account.
    pub(super) account: &'a str,
}

/// How closely a name addresses a store. Of two names for one setting, the closer wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// It is for another bucket or account.
    Elsewhere,
    Bare,
    Prefixed,
    Account,
    Bucket,
}

/// The settings that apply within `scope`.
pub(super) fn translate(
    service: Service,
    scope: &Scope,
    given: &Settings,
    warn: &dyn Fn(&str),
) -> io::Result<Settings> {
    let names = SERVICES.iter().find(|names| names.service == service).expect("each service has names");
    let mut found = Vec::new();
    // Hadoop's files and unset shell variables give empty values, which mean that there is none.
    for (name, value) in given.iter().filter(|(_, value)| !value.is_empty()) {
        match look_up(names, name, scope) {
            Some((_, Rank::Elsewhere)) => {}
            Some((setting, rank)) => found.push((rank, name, interpret(setting, name, value)?)),
            // With another service's prefix it is plainly not meant for this one.
            None if ranks(name).any(|rank| rank == Rank::Bare) => {
                let (feature, _) = service.feature();
                warn(&format!(
                    "the store setting {name:?} is ignored for {feature}{}",
                    suggestion(name, [names])
                ));
            }
            None => {}
        }
    }
    found.sort_by_key(|&(rank, ..)| std::cmp::Reverse(rank));

    let mut chosen = BTreeMap::new();
    for (rank, name, interpreted) in found {
        let Some((key, value)) = interpreted else {
            continue;
        };
        let (first_rank, first_name, first_value) = chosen.entry(key).or_insert((rank, name, value.clone()));
        if *first_rank == rank && *first_value != value {
            return Err(invalid(&format!("the settings {first_name:?} and {name:?} disagree")));
        }
    }
    // A bucket's own key must not be used with the secret or session of the general one.
    if let Some(&(key_rank @ Rank::Bucket, ..)) = chosen.get("access_key_id") {
        chosen.retain(|key, (rank, ..)| *rank == key_rank || !SECRETS_OF_A_KEY.contains(key));
    }
    Ok(chosen.into_iter().map(|(key, (_, _, value))| (key.to_owned(), value)).collect())
}

/// What to tell the user, if no service has a setting of this name.
pub(in crate::services) fn warning_if_unknown(name: &str) -> Option<String> {
    if ranks(name).next().is_some() {
        return None;
    }
    Some(format!("the store setting {name:?} is unknown and ignored{}", suggestion(name, &SERVICES)))
}

/// Whether a service has a setting of this name, with its own prefix.
pub(in crate::services) fn is_prefixed(name: &str) -> bool {
    ranks(name).any(|rank| rank != Rank::Bare)
}

/// One for each service that knows the name.
fn ranks(name: &str) -> impl Iterator<Item = Rank> {
    SERVICES.iter().filter_map(move |names| Some(look_up(names, name, &Scope::default())?.1))
}

fn look_up(names: &Names, name: &str, scope: &Scope) -> Option<(&'static Setting, Rank)> {
    let name = normalised(name);
    let Some(rest) = names.prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)) else {
        // On its own this is a web server's or Google's bearer token, which S3 must not get.
        if names.service == Service::S3 && name == "token" {
            return None;
        }
        return Some((setting_spelt_as(names, &name)?, Rank::Bare));
    };
    if let Some(setting) = setting_spelt_as(names, rest) {
        return Some((setting, Rank::Prefixed));
    }
    match names.service {
        Service::Azblob => for_one_account(names, rest, scope),
        _ => for_one_bucket(names, rest, scope),
    }
}

/// Hadoop's `bucket.NAME.SPELLING`. Both the name and the spelling may have dots.
fn for_one_bucket(names: &Names, text: &str, scope: &Scope) -> Option<(&'static Setting, Rank)> {
    let text = text.strip_prefix("bucket.")?;
    text.match_indices('.').find_map(|(dot, _)| {
        let rank =
            if text[..dot].eq_ignore_ascii_case(scope.bucket) { Rank::Bucket } else { Rank::Elsewhere };
        Some((setting_spelt_as(names, &text[dot..])?, rank))
    })
}

/// Hadoop's `SPELLING.ACCOUNT.DOMAIN` and `sas.CONTAINER.ACCOUNT.DOMAIN`.
fn for_one_account(names: &Names, text: &str, scope: &Scope) -> Option<(&'static Setting, Rank)> {
    let is_ours =
        |host: &str| host.split('.').next().is_some_and(|name| name.eq_ignore_ascii_case(scope.account));
    for (dot, _) in text.match_indices('.') {
        if let Some(setting) = setting_spelt_as(names, &text[..dot]) {
            return Some((setting, if is_ours(&text[dot + 1..]) { Rank::Account } else { Rank::Elsewhere }));
        }
    }
    let (container, host) = text.strip_prefix("sas.")?.split_once('.')?;
    let rank = if container == scope.bucket && is_ours(host) { Rank::Bucket } else { Rank::Elsewhere };
    Some((setting_spelt_as(names, "sas_token")?, rank))
}

/// In lower case, and without Spark's prefix.
fn normalised(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    OUTER_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name).to_owned()
}

fn setting_spelt_as(names: &Names, text: &str) -> Option<&'static Setting> {
    names.settings().find(|(_, spellings)| spellings.iter().any(|known| letters(known).eq(letters(text))))
}

fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !matches!(c, '.' | '-' | '_')).map(|c| c.to_ascii_lowercase())
}

/// OpenDAL's name and value, if the setting has any effect. Errors name it as it was given, without its value.
fn interpret(setting: &Setting, name: &str, value: &str) -> io::Result<Option<(&'static str, String)>> {
    let &(meaning, spellings) = setting;
    let flag = || match value.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "1" => Ok(true),
        "false" | "off" | "no" | "0" => Ok(false),
        _ => Err(invalid(&format!("the setting {name:?} is neither true nor false"))),
    };
    match meaning {
        Meaning::Text => Ok(Some((spellings[0], value.to_owned()))),
        Meaning::Flag => Ok(Some((spellings[0], flag()?.to_string()))),
        Meaning::Opposite(key) => Ok(Some((key, (!flag()?).to_string()))),
        Meaning::AuthType if lists_only(value, &ANONYMOUS_AUTH_TYPES) => {
            Ok(Some(("skip_signature", "true".to_owned())))
        }
        Meaning::AuthType if lists_only(value, &USUAL_AUTH_TYPES) => {
            Ok(Some(("auth_type", value.to_owned())))
        }
        Meaning::AuthType => {
            Err(unsupported(&format!("the way of signing in that the setting {name:?} chooses")))
        }
        Meaning::Refused => Err(unsupported(&format!("the setting {name:?}"))),
        Meaning::Ignored => Ok(None),
    }
}

/// Whether each word or Java class in a list with commas is among `known`.
fn lists_only(list: &str, known: &[&str]) -> bool {
    list.split(',').all(|item| {
        let word = item.rsplit('.').next().unwrap_or(item).trim();
        known.iter().any(|known| known.eq_ignore_ascii_case(word))
    })
}

/// The end of a warning, with the name among those of `services` that is most like `name`.
fn suggestion<'a>(name: &str, services: impl IntoIterator<Item = &'a Names>) -> String {
    if name.len() > MAX_SUGGESTED_LEN {
        return String::new();
    }
    let name = normalised(name);
    let mut nearest = String::new();
    let mut least_distance = usize::MAX;
    for names in services {
        let usable = names.settings().filter(|(meaning, _)| *meaning != Meaning::Refused);
        for spelling in usable.flat_map(|(_, spellings)| *spellings) {
            for prefix in [""].iter().chain(names.prefixes) {
                let known = format!("{prefix}{spelling}");
                let distance = strsim::osa_distance(&name, &known.to_ascii_lowercase());
                if distance < least_distance {
                    least_distance = distance;
                    nearest = known;
                }
            }
        }
    }
    format!("; the nearest name is {nearest:?}")
}
