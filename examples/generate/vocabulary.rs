//! From text to tokens and back, with special tokens as llama.cpp treats them.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::{Context, Result};
use ggbay::ModelFile;
use shimmytok::{TokenType, Tokenizer};

/// The settings that name a token which ends a reply.
const END_KEYS: [&str; 6] = ["eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"];

/// Many files do not name those tokens, so their usual spellings count too.
const END_TEXTS: [&str; 12] = [
    "</s>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|im_end|>",
    "<|end|>",
    "<end_of_turn>",
    "<｜end▁of▁sentence｜>",
    "<|fim_pad|>",
    "<|repo_name|>",
    "<|file_sep|>",
];

pub struct Vocabulary {
    tokenizer: Tokenizer,
    /// What every prompt starts with.
    first: Option<u32>,
    /// A space is put before each run of plain text.
    spaced: bool,
    /// The tokens that are never split, the longest first.
    whole: Vec<(String, u32)>,
    ends: HashSet<u32>,
}

impl Vocabulary {
    pub fn new(file: &ModelFile) -> Result<Self> {
        let bytes = file.memory().read(0..file.memory().len())?;
        let tokenizer = Tokenizer::from_bytes(&bytes).context("its vocabulary cannot be read")?;
        let mut ends: HashSet<_> =
            END_TEXTS.iter().filter_map(|it| tokenizer.get_token(it)).collect();
        for key in END_KEYS {
            ends.extend(file.get::<u32>(&format!("tokenizer.ggml.{key}_token_id"))?);
        }
        ends.insert(tokenizer.eos_token());

        let is_whole = |(text, id): &(String, u32)| {
            use TokenType::*;
            let special = matches!(tokenizer.token_type(*id), Control | UserDefined | Unknown);
            (special || ends.contains(id)) && !text.is_empty()
        };
        let all = file.require::<Vec<String>>("tokenizer.ggml.tokens")?.into_iter().zip(0..);
        let mut whole: Vec<_> = all.filter(is_whole).collect();
        whole.sort_by_key(|(text, _)| Reverse(text.len()));
        let pieces = tokenizer.model_type() == "llama";
        Ok(Self {
            first: tokenizer.encode("", true)?.into_iter().find(|&id| id == tokenizer.bos_token()),
            spaced: pieces && file.get("tokenizer.ggml.add_space_prefix")?.unwrap_or(true),
            tokenizer,
            whole,
            ends,
        })
    }

    /// The tokens of a prompt, in which a special token may be spelt out.
    pub fn encode(&self, mut prompt: &str) -> Result<Vec<u32>> {
        let mut tokens = Vec::from_iter(self.first);
        while !prompt.is_empty() {
            let special = prompt.char_indices().find_map(|(at, _)| {
                Some((at, self.whole.iter().find(|(text, _)| prompt[at..].starts_with(text))?))
            });
            let (plain, rest) = prompt.split_at(special.map_or(prompt.len(), |(at, _)| at));
            if !plain.is_empty() {
                // The tokenizer would let a space that is there stand for the one to add.
                let space = if self.spaced { " " } else { "" };
                tokens.extend(self.tokenizer.encode(&format!("{space}{plain}"), false)?);
            }
            tokens.extend(special.map(|(_, (_, id))| id));
            prompt = &rest[special.map_or(0, |(_, (text, _))| text.len())..];
        }
        Ok(tokens)
    }

    /// The text, without its control tokens.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        Ok(self.tokenizer.decode(tokens, true)?)
    }

    /// Whether the token ends the text, or a turn of a chat.
    pub fn is_end(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }
}
