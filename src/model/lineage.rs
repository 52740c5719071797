//! Which live objects are the stack's doing.

use std::collections::HashMap;

use super::{Object, Objects, Workload};

/// Owner references can form a ring.
const GENERATIONS: usize = 12;

pub struct Lineage<'a> {
    stack: &'a Objects,
    by_uid: HashMap<&'a str, &'a Object>,
}

impl<'a> Lineage<'a> {
    pub fn new(stack: &'a Objects, live: &'a Objects) -> Self {
        Self { stack, by_uid: live.iter().map(|object| (object.uid(), object)).collect() }
    }

    /// The object, its owner, and so on.
    pub fn line<'o>(&'o self, object: &'o Object) -> impl Iterator<Item = &'o Object> {
        let owner = |child: &&'o Object| child.owners().find_map(|uid| self.by_uid.get(uid).copied());
        std::iter::successors(Some(object), owner).take(GENERATIONS)
    }

    /// Whether the object is one of the stack, or of a kind that the stack defines, or descends from such.
    pub fn is_of_stack(&self, object: &Object) -> bool {
        self.line(object)
            .map(Object::id)
            .any(|id| self.stack.contains(id) || (!id.is_built_in() && self.stack.definition_of(id).is_some()))
    }

    /// The object of the stack that this one is, or descends from.
    pub fn shipped_ancestor(&self, object: &Object) -> Option<&'a Object> {
        self.line(object).find_map(|ancestor| self.stack.get(ancestor.id()))
    }

    /// The outermost workload that a pod belongs to.
    pub fn workload<'o>(&'o self, pod: &'o Object) -> &'o Object {
        self.line(pod).take_while(|object| Workload::of(object).is_some()).last().unwrap_or(pod)
    }
}
