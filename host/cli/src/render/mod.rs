//! The API's answers as text for a person. Whatever a user or provider wrote goes through `plain`.

mod difference;
mod event;
mod feed;
mod graph;
mod history;
mod markdown;
mod nesting;
mod preview;
mod report;
mod stack;
mod words;

pub use difference::Extent;
pub use event::{event, life};
pub use feed::feed_entry;
pub use graph::{dot, mermaid};
pub use history::history;
pub use markdown::markdown;
pub use preview::{changes_nothing, drift, preview};
pub use report::{ending, output_errors, outputs, report};
pub use stack::{resource, stacks, table, tree};
pub use words::{Verb, count, duration, word};
