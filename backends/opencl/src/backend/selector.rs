//! Reads `GGML_OPENCL_PLATFORM` and `GGML_OPENCL_DEVICE`.

use ggbay_core::{Error, Result};

/// The choices that a selector names: a comma-separated list of indices or parts of names.
pub(crate) fn select<T>(
    variable: &str,
    selector: Option<&str>,
    choices: Vec<T>,
    name: impl Fn(&T) -> &str,
) -> Result<Vec<T>> {
    let Some(selector) = selector else { return Ok(choices) };
    let matches = |term: &str, index: usize, choice: &T| match term.parse::<usize>() {
        Ok(wanted) if wanted < choices.len() || term.len() < 3 => wanted == index,
        // A longer number is a model's, as in "4090".
        _ => !term.is_empty() && name(choice).to_lowercase().contains(&term.to_lowercase()),
    };
    let mut chosen = vec![false; choices.len()];
    for term in selector.split(',').map(str::trim) {
        let hits: Vec<_> =
            (0..choices.len()).filter(|&index| matches(term, index, &choices[index])).collect();
        if hits.is_empty() {
            let list: Vec<_> = choices
                .iter()
                .enumerate()
                .map(|(index, c)| format!("{index}: {}", name(c)))
                .collect();
            return Err(Error::Unavailable(format!(
                "{variable}: {term:?} matches none of {}",
                list.join(", ")
            )));
        }
        hits.into_iter().for_each(|index| chosen[index] = true);
    }
    Ok(choices
        .into_iter()
        .zip(chosen)
        .filter_map(|(choice, chosen)| chosen.then_some(choice))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(selector: &str) -> Result<Vec<&'static str>> {
        select("VAR", Some(selector), vec!["RTX 4090", "Radeon 780M", "pthread"], |name| name)
    }

    #[test]
    fn selectors_take_indices_and_parts_of_names() {
        assert_eq!(pick("1").unwrap(), ["Radeon 780M"]);
        assert_eq!(pick("PTHREAD, 0").unwrap(), ["RTX 4090", "pthread"]);
        assert_eq!(pick("4090").unwrap(), ["RTX 4090"]);
    }

    #[test]
    fn a_selector_that_matches_nothing_lists_the_choices() {
        for selector in ["9", "arc", "0,", "-1", "99999999999999999999999"] {
            let error = pick(selector).unwrap_err().to_string();
            assert!(error.contains("0: RTX 4090, 1: Radeon 780M, 2: pthread"), "{error}");
        }
    }
}
