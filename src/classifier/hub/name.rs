//! Tells a name on the Hub from a path.

use std::path::Path;

/// The starts of the names that were known before names had owners, and those owners.
const OWNERS: [(&str, &str); 7] = [
    ("bert-base-", "google-bert"),
    ("bert-large-", "google-bert"),
    ("distilbert-base-", "distilbert"),
    ("distilroberta-base", "distilbert"),
    ("roberta-base", "FacebookAI"),
    ("roberta-large", "FacebookAI"),
    ("xlm-roberta-", "FacebookAI"),
];

/// A slip in the name of a local folder should not go out to the network.
pub(super) fn hub_name(model: &Path) -> Option<String> {
    let is_word = |part: &str| {
        part.starts_with(|it: char| it.is_ascii_alphanumeric())
            && (part.chars()).all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    let name = model.to_str().filter(|_| !model.exists())?;
    match name.split_once('/') {
        Some((owner, rest)) => {
            (is_word(owner) && is_word(rest) && !Path::new(owner).is_dir()).then(|| name.into())
        }
        None => {
            let (_, owner) = OWNERS.iter().find(|(start, _)| name.starts_with(start))?;
            is_word(name).then(|| format!("{owner}/{name}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_looks_like_a_name_on_the_hub_is_one() {
        let name = |text| hub_name(Path::new(text));
        assert_eq!(name("owner/model-v1.5").unwrap(), "owner/model-v1.5");
        assert_eq!(name("roberta-base").unwrap(), "FacebookAI/roberta-base");
        for path in [
            "model", "./a/b", "../b", "/a/b", "a/b/c", "a/b c", "src/slip",
        ] {
            assert_eq!(name(path), None, "{path}");
        }
    }
}
