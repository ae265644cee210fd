//! The pages that are packaged.

use std::fs;
use std::io::Result;

use crate::workspace_root;

/// The manual, relative to the workspace's root.
pub(crate) fn list() -> Result<Vec<String>> {
    let mut pages = Vec::from(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(String::from));
    pages.extend(crate::dist::LICENCES.map(String::from));
    for page in fs::read_dir(workspace_root().join("docs"))? {
        let page = page?;
        if page.file_type()?.is_file() {
            pages.push(format!("docs/{}", page.file_name().display()));
        }
    }
    pages.sort();
    Ok(pages)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::path::Path;

    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    /// A page's links, and the anchors that its headings get.
    fn parse(page: &Path) -> (Vec<String>, Vec<String>) {
        let text = fs::read_to_string(page).unwrap();
        let (mut links, mut anchors, mut words) = (Vec::new(), Vec::new(), String::new());
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    links.push(dest_url.into_string())
                }
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Text(text) | Event::Code(text) => words += &text,
                Event::End(TagEnd::Heading(_)) => {
                    words.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                    anchors.push(words.to_lowercase().replace(' ', "-"));
                }
                _ => {}
            }
        }
        (links, anchors)
    }

    #[test]
    fn every_link_leads_to_a_packaged_page() {
        let pages = list().unwrap().into_iter().map(|page| workspace_root().join(page));
        let pages: HashMap<_, _> =
            pages.map(|page| (page.canonicalize().unwrap(), parse(&page))).collect();
        let (mut followed, mut dead) = (0, Vec::new());
        for (page, (links, _)) in &pages {
            for link in links.iter().filter(|link| !link.contains("://")) {
                let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
                let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
                let found = file.canonicalize().ok().and_then(|file| pages.get(&file));
                let has = |anchors: &[String]| anchors.iter().any(|it| it == anchor);
                if !found.is_some_and(|(_, anchors)| anchor.is_empty() || has(anchors)) {
                    dead.push(format!("{}: {link}", page.display()));
                }
                followed += 1;
            }
        }
        assert!(followed > 30 && dead.is_empty(), "{dead:#?}");
    }
}
