//! Reads what a template printed into objects that know their lines in the chart.

use std::{
    cell::{LazyCell, RefCell},
    collections::HashMap,
    rc::Rc,
    sync::Arc,
};

use super::{
    dependencies,
    outline::Outline,
    search::{Outlines, Place, Search},
    verbatim,
};
use crate::{
    manifest::{InputError, kubectl, objects::from_documents},
    model::{
        Lines, Object, Origin, SourceFile,
        chart::{ChartSource, in_own_chart},
    },
};

pub struct Tracer<'a> {
    pub source: &'a ChartSource,
    outlines: Outlines,
    places: RefCell<HashMap<String, Option<Rc<Place>>>>,
}

impl<'a> Tracer<'a> {
    pub fn new(source: &'a ChartSource) -> Self {
        let outlines = Outlines {
            shared: Vec::new(),
            values: source.values.iter().rev().map(|file| (None, Outline::of(file.clone()))).collect(),
            settings: source.set.keys().map(|key| format!("{key}=")).chain(source.args.iter().cloned()).collect(),
        };
        let mut tracer = Self { source, outlines, places: RefCell::default() };
        let mut paths = Vec::from_iter(source.needed());
        paths.sort_by_key(|path| path.matches('/').count());
        for path in paths {
            let (inner, name) = (in_own_chart(path), path.rsplit('/').next().unwrap_or_default());
            let is_data = inner.contains('/') && !inner.starts_with("templates/") && !inner.starts_with("crds/");
            if inner == "values.yaml" {
                let outline = Outline::of(tracer.file(path));
                tracer.outlines.values.push((Some(path.trim_end_matches(inner).into()), outline));
            } else if is_data || (inner.starts_with("templates/") && name.starts_with('_')) {
                tracer.outlines.shared.push(Outline::of(tracer.file(path)));
            }
        }
        tracer
    }

    pub fn shown(&self, path: &str) -> String {
        format!("{}/{path}", self.source.name.trim_end_matches('/')).trim_start_matches("./").into()
    }

    pub fn file(&self, path: &str) -> SourceFile {
        let text = self.source.text(path).unwrap_or_default().trim_start_matches('\u{feff}');
        SourceFile::new(self.shown(path), text.replace("\r\n", "\n"))
    }

    /// Helm names a file by the names of its charts, which their folders need not have.
    pub fn locate(&self, by_helm: &str) -> Option<Rc<Place>> {
        let find = || {
            let (mut rest, mut charts) = (by_helm.split_once('/')?.1, vec![(String::new(), String::new())]);
            while let Some((name, inner)) = rest.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
                charts.push((dependencies::folder_of(&self.source.files, &charts.last()?.0, name)?, name.into()));
                rest = inner;
            }
            let path = format!("{}{rest}", charts.last()?.0);
            self.source.files.contains_key(&path).then(|| Rc::new(Place { path, charts }))
        };
        self.places.borrow_mut().entry(by_helm.into()).or_insert_with(find).clone()
    }

    /// The objects in what one template printed.
    pub fn objects(&self, by_helm: &str, output: &str) -> Result<Vec<Object>, InputError> {
        let Some(place) = self.locate(by_helm) else { return Ok(Vec::new()) };
        let rendered = SourceFile::new(format!("{} (rendered)", self.shown(&place.path)), output);
        let (file, mut objects) = (self.file(&place.path), Vec::new());
        let (template, copied) =
            (LazyCell::new(|| Outline::of(file.clone())), verbatim::first_lines(&file.text, output));
        let search = Search { outlines: &self.outlines, place: &place };
        let quoted = |error: InputError| match error.line.and_then(|line| rendered.at(line).text) {
            Some(text) if error.help.is_none() && !output.contains("kind: Secret") => {
                error.help(format!("that line reads `{text}`"))
            }
            _ => error,
        };
        for mut document in kubectl::documents(&rendered).map_err(quoted)? {
            // Helm takes these, and keeps the later value.
            let mut repeated = std::mem::take(&mut document.repeated);
            for object in from_documents(&rendered, vec![document]).map_err(quoted)? {
                let mut origin = object.origin().map(|origin| (**origin).clone()).expect("it was read from a file");
                let repeated_keys = repeated.drain(..).filter_map(|(_, line)| origin.lines.pointer_to(line)).collect();
                if let Some((from, Some(to))) = copied.range(..=origin.lines.line).next_back() {
                    origin.files = vec![file.clone()];
                    shift(&mut origin.lines, *from, *to);
                } else {
                    let fits = search.document(object.json(), &template);
                    fits.iter().for_each(|fit| fit.lay_over(&mut origin.lines, &mut origin.files));
                }
                let origin = Origin { template: Some(place.path.clone()), repeated_keys, ..origin };
                objects.push(Object::with_origin(object.json().clone(), Some(Arc::new(origin))));
            }
        }
        Ok(objects)
    }
}

fn shift(lines: &mut Lines, from: u32, to: u32) {
    lines.line = lines.line - from + to;
    lines.children.iter_mut().for_each(|(_, child)| shift(child, from, to));
}
