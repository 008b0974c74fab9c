//! The stack of a call that was stopped, in the words of its source.

mod dwarf;

use wasmtime::WasmBacktrace;

use crate::component::Binary;
use dwarf::Frame;

/// The most frames that are taken from the stack, and again the most that are shown.
pub const MAX_FRAMES: usize = 48;
/// Where the Rust compiler says that its standard library is.
const RUST_LIBRARY: [&str; 6] =
    ["/rustc/", "/rust/", "library/std/", "library/core/", "library/alloc/", "library/panic_"];

/// The frames of WebAssembly, innermost first: each function's name, and the offset of its instruction.
#[derive(Default)]
pub struct Stack(Vec<(Option<String>, Option<usize>)>);

impl Stack {
    pub fn behind(error: &wasmtime::Error) -> Self {
        let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
        Self(frames.iter().map(|it| (it.func_name().map(String::from), it.module_offset())).collect())
    }

    /// A line for each frame. A component that was stripped of its names has none.
    pub async fn lines(self, binary: &Binary) -> Vec<String> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let bytes = binary.bytes.clone();
        tokio::task::spawn_blocking(move || render(self.frames(&bytes))).await.unwrap_or_default()
    }

    fn frames(self, component: &[u8]) -> Vec<Frame> {
        let offsets: Vec<usize> = self.0.iter().filter_map(|(_, offset)| *offset).collect();
        let known = dwarf::resolve(component, &offsets);
        let expand = |(function, offset): (Option<String>, Option<usize>)| {
            let mut frames = offset.and_then(|offset| known.get(&offset)).cloned().unwrap_or_default();
            match frames.last_mut() {
                Some(outermost) => outermost.function = outermost.function.take().or(function),
                None => frames.push(Frame { function, place: None }),
            }
            frames
        };
        self.0.into_iter().flat_map(expand).collect()
    }
}

fn is_rusts(frame: &Frame) -> bool {
    match (&frame.place, &frame.function) {
        (Some(place), _) => RUST_LIBRARY.iter().any(|root| place.starts_with(root)),
        (None, Some(name)) => {
            rustc_demangle::try_demangle(name).is_ok_and(|it| format!("{it:#}").starts_with("std::"))
        }
        (None, None) => false,
    }
}

fn render(mut frames: Vec<Frame>) -> Vec<String> {
    // A panic goes through some twenty functions of Rust's own, and each closure through a few.
    if !frames.iter().all(is_rusts) {
        frames.retain(|frame| !is_rusts(frame));
    }
    frames.retain(|frame| frame.function.is_some());
    let line = |run: &[Frame]| {
        let name = run[0].function.as_deref().unwrap_or_default();
        let place = run[0].place.as_ref().map(|place| format!(" ({place})")).unwrap_or_default();
        let times = if run.len() > 1 { format!(", {} times", run.len()) } else { String::new() };
        format!("  at {:#}{place}{times}", rustc_demangle::demangle(name))
    };
    frames.chunk_by(PartialEq::eq).take(MAX_FRAMES).map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(function: &str, place: &str) -> Frame {
        Frame { function: Some(function.into()), place: Some(place.into()) }
    }

    #[test]
    fn a_trace_starts_at_the_authors_code_and_tells_a_recursion_once() {
        let descend = frame("_ZN5notes7descend17h0123456789abcdefE", "src/lib.rs:7");
        let frames = vec![
            frame("abort", "library/std/src/process.rs:1"),
            frame("panic_fmt", "/rustc/abc/library/core/src/panicking.rs:80"),
            descend.clone(),
            descend,
            Frame { function: None, place: None },
            Frame { function: Some("create".into()), place: None },
        ];
        assert_eq!(render(frames), ["  at notes::descend (src/lib.rs:7), 2 times", "  at create"]);
    }
}
