//! Documents that Helm prints as they stand in their template.

use std::collections::{BTreeMap, HashMap, VecDeque};

/// For the first line of each document of `output`, the same in `template` if it is there word for word.
pub fn first_lines(template: &str, output: &str) -> BTreeMap<u32, Option<u32>> {
    let mut written: HashMap<_, VecDeque<_>> = HashMap::new();
    documents(template).into_iter().for_each(|(line, text)| written.entry(text).or_default().push_back(line));
    let is_static = !template.contains("{{");
    let mut place = |text| {
        let lines = written.get_mut(text)?;
        // Of two that are alike, an `if` may have chosen either.
        if is_static { lines.pop_front() } else { lines.front().copied().filter(|_| lines.len() == 1) }
    };
    documents(output).into_iter().map(|(line, text)| (line, place(text))).collect()
}

fn documents(text: &str) -> Vec<(u32, &str)> {
    let (mut documents, mut start, mut end) = (Vec::new(), None, 0);
    for (line, number) in text.split_inclusive('\n').chain(["---"]).zip(1..) {
        if line.starts_with("---") {
            documents.extend(start.take().map(|(number, from)| (number, text[from..end].trim())));
        } else if !line.trim().is_empty() {
            start.get_or_insert((number, end));
        }
        end += line.len();
    }
    documents
}
