//! What a workspace should do, written as plainly as possible and apart from the real one.

use std::collections::BTreeMap;

use crate::data::policy;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refused {
    NoSpace,
    TooManyOpen,
    Otherwise,
}

type Done<T = ()> = Result<T, Refused>;

#[derive(Clone)]
pub struct Model {
    quota: policy::Workspace,
    /// By path: a file's place in `contents`, or `None` for a folder.
    names: BTreeMap<String, Option<usize>>,
    contents: Vec<Vec<u8>>,
    /// By the program's own number for each descriptor.
    open: BTreeMap<u8, usize>,
}

fn require(condition: bool, refusal: Refused) -> Done {
    if condition { Ok(()) } else { Err(refusal) }
}

fn is_below(path: &str, folder: &str) -> bool {
    path.starts_with(&format!("{folder}/"))
}

fn depth(path: &str) -> usize {
    path.split('/').count()
}

impl Model {
    pub fn new(quota: policy::Workspace) -> Self {
        Self { quota, names: BTreeMap::new(), contents: Vec::new(), open: BTreeMap::new() }
    }

    pub fn files(&self) -> BTreeMap<&str, &[u8]> {
        let files = self.names.iter().filter_map(|(path, file)| Some((path, (*file)?)));
        files.map(|(path, file)| (path.as_str(), self.contents[file].as_slice())).collect()
    }

    /// The files that have a name or are open.
    fn alive(&self) -> impl Iterator<Item = &Vec<u8>> {
        let is_held =
            |file| self.names.values().flatten().chain(self.open.values()).any(|f| *f == file);
        (0..self.contents.len()).filter(move |file| is_held(*file)).map(|file| &self.contents[file])
    }

    pub fn bytes(&self) -> usize {
        self.alive().map(Vec::len).sum()
    }

    fn require_parent(&self, path: &str) -> Done {
        let parent = path.rsplit_once('/').map(|(parent, _)| self.names.get(parent));
        require(matches!(parent, None | Some(Some(None))), Refused::Otherwise)
    }

    fn add(&mut self, path: &str, file: Option<usize>) -> Done {
        let folders = self.names.values().filter(|file| file.is_none()).count();
        require(folders + self.alive().count() < self.quota.entries as usize, Refused::NoSpace)?;
        require(file.is_some() || depth(path) <= self.quota.depth as usize, Refused::NoSpace)?;
        self.names.insert(path.into(), file);
        Ok(())
    }

    pub fn open(&mut self, number: u8, path: &str, truncate: bool) -> Done {
        self.open.remove(&number);
        self.require_parent(path)?;
        require(self.open.len() < self.quota.open_files as usize, Refused::TooManyOpen)?;
        if !self.names.contains_key(path) {
            self.add(path, Some(self.contents.len()))?;
            self.contents.push(Vec::new());
        }
        self.open.insert(number, self.names[path].ok_or(Refused::Otherwise)?);
        if truncate { self.resize(number, 0) } else { Ok(()) }
    }

    pub fn close(&mut self, number: u8) -> Done {
        self.open.remove(&number).map(drop).ok_or(Refused::Otherwise)
    }

    pub fn read(&self, number: u8) -> Done<&[u8]> {
        Ok(&self.contents[*self.open.get(&number).ok_or(Refused::Otherwise)?])
    }

    pub fn resize(&mut self, number: u8, size: usize) -> Done {
        let others = self.bytes() - self.read(number)?.len();
        require(others + size <= self.quota.size as usize, Refused::NoSpace)?;
        self.contents[self.open[&number]].resize(size, 0);
        Ok(())
    }

    pub fn write(&mut self, number: u8, offset: usize, bytes: &[u8]) -> Done {
        self.resize(number, self.read(number)?.len().max(offset + bytes.len()))?;
        self.contents[self.open[&number]][offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    pub fn make_folder(&mut self, path: &str) -> Done {
        self.require_parent(path)?;
        require(!self.names.contains_key(path), Refused::Otherwise)?;
        self.add(path, None)
    }

    pub fn remove(&mut self, path: &str, is_folder: bool) -> Done {
        let fits = self.names.get(path).is_some_and(|file| file.is_none() == is_folder);
        require(fits && !self.names.keys().any(|name| is_below(name, path)), Refused::Otherwise)?;
        self.names.remove(path);
        Ok(())
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Done {
        let is_folder = self.names.get(from).ok_or(Refused::Otherwise)?.is_none();
        self.require_parent(to)?;
        require(!is_below(to, from), Refused::Otherwise)?;
        let moved = self.names.iter().filter(|(name, _)| *name == from || is_below(name, from));
        let moved: Vec<_> = moved.map(|(name, file)| (name.replacen(from, to, 1), *file)).collect();
        let mut folders = moved.iter().filter(|(_, file)| file.is_none());
        require(
            folders.all(|(name, _)| depth(name) <= self.quota.depth as usize),
            Refused::NoSpace,
        )?;
        if from != to && self.names.contains_key(to) {
            self.remove(to, is_folder)?;
        }
        self.names.retain(|name, _| name != from && !is_below(name, from));
        self.names.extend(moved);
        Ok(())
    }
}
