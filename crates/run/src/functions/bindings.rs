//! The numbers by which a guest knows its functions.
//!
//! A saved session keeps its numbers, so they stand for names, which are looked up again.
//!
//! - Assumes: a guest has been told of the first so many, in order.
//! - Does not trust: that a saved name is still a function.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Function;
use super::registry::Registry;
use wardian_data::Value;
use wardian_data::value::wire::Writer;

/// Beside false and true, for whether a function is awaitable.
const GROUP: Value = Value::Int(2);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    pub name: String,
    pub is_awaitable: bool,
}

pub struct Bindings {
    pub registry: Arc<Registry>,
    pub bound: Vec<Bound>,
    /// For each of those, a place in the registry.
    places: Vec<Option<usize>>,
}

impl Bindings {
    /// The functions that are not among the `earlier` ones follow them.
    pub fn new(registry: Arc<Registry>, mut earlier: Vec<Bound>) -> Arc<Self> {
        let latest: HashMap<_, _> =
            earlier.iter().map(|it| (it.name.clone(), it.is_awaitable)).collect();
        for Function { name, is_awaitable, .. } in &registry.functions {
            if latest.get(name) != Some(is_awaitable) {
                earlier.push(Bound { name: name.clone(), is_awaitable: *is_awaitable });
            }
        }
        let named: HashMap<_, _> = registry.functions.iter().map(|it| &it.name).zip(0..).collect();
        let places = earlier.iter().map(|it| named.get(&it.name).copied()).collect();
        Arc::new(Self { registry, bound: earlier, places })
    }

    pub fn function(&self, index: usize) -> Option<&Function> {
        Some(&self.registry.functions[(*self.places.get(index)?)?])
    }

    /// The request's field `functions`, for a guest that knows the first `defined`.
    pub fn write(&self, defined: usize, writer: &mut Writer) {
        if defined >= self.bound.len() {
            return writer.none();
        }
        writer.tuple(1 + self.bound.len());
        writer.int(self.registry.limits.size.cast_signed());
        for index in 0..self.bound.len() {
            match self.function(index).filter(|_| index >= defined) {
                None => writer.none(),
                // The guest calls one that may suspend it in such a way that it can restart.
                Some(function)
                    if function.is_awaitable
                        || function.is_external()
                        || function.changes_state =>
                {
                    writer.tuple(3);
                    writer.str(&function.name);
                    writer.str(&function.description);
                    let kind =
                        function.group.as_ref().map_or(function.is_awaitable.into(), |_| GROUP);
                    let _ = writer.value(&kind, 16);
                }
                Some(function) => writer.str(&function.name),
            }
        }
    }
}
