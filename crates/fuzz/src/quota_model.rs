//! What a workspace should do, written as plainly as possible and apart from the real one.

use std::collections::{BTreeMap, BTreeSet};

use wardian_data::policy;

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
    /// The places in `contents` that hold a symbolic link's target. None leads anywhere.
    links: BTreeSet<usize>,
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
        let (names, contents, links, open) = Default::default();
        Self { quota, names, contents, links, open }
    }

    pub fn files(&self) -> BTreeMap<&str, &[u8]> {
        let files = self.names.iter().filter_map(|(path, file)| Some((path, (*file)?)));
        let files = files.filter(|(_, file)| !self.links.contains(file));
        files.map(|(path, file)| (path.as_str(), self.contents[file].as_slice())).collect()
    }

    /// Each file once for each of its names, or once if it is only open.
    fn alive(&self) -> impl Iterator<Item = usize> {
        let named: Vec<_> = self.names.values().flatten().copied().collect();
        let only_open = self.open.values().copied().filter(|file| !named.contains(file));
        only_open.collect::<BTreeSet<_>>().into_iter().chain(named)
    }

    pub fn bytes(&self) -> usize {
        self.alive().map(|file| self.contents[file].len()).sum()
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
        self.require_descriptors(1)?;
        if !self.names.contains_key(path) {
            self.add(path, Some(self.contents.len()))?;
            self.contents.push(Vec::new());
        }
        let file = self.names[path].filter(|file| !self.links.contains(file));
        self.open.insert(number, file.ok_or(Refused::Otherwise)?);
        if truncate { self.resize(number, 0) } else { Ok(()) }
    }

    pub fn duplicate(&mut self, number: u8, copy: u8) -> Done {
        let file = *self.open.get(&number).ok_or(Refused::Otherwise)?;
        let is_new = !self.open.contains_key(&copy);
        self.require_descriptors(is_new.into())?;
        self.open.insert(copy, file);
        Ok(())
    }

    pub fn require_descriptors(&self, count: usize) -> Done {
        require(self.open.len() + count <= self.quota.open_files as usize, Refused::TooManyOpen)
    }

    pub fn link(&mut self, from: &str, to: &str) -> Done {
        let file = self.names.get(from).copied().flatten().ok_or(Refused::Otherwise)?;
        self.add_name(to, file)
    }

    pub fn symbolic_link(&mut self, target: &str, path: &str) -> Done {
        self.links.insert(self.contents.len());
        self.contents.push(target.into());
        self.add_name(path, self.contents.len() - 1)
    }

    fn add_name(&mut self, path: &str, file: usize) -> Done {
        self.require_parent(path)?;
        require(!self.names.contains_key(path), Refused::Otherwise)?;
        let bytes = self.bytes() + self.contents[file].len();
        require(bytes <= self.quota.size as usize, Refused::NoSpace)?;
        self.add(path, Some(file))
    }

    pub fn close(&mut self, number: u8) -> Done {
        self.open.remove(&number).map(drop).ok_or(Refused::Otherwise)
    }

    pub fn read(&self, number: u8) -> Done<&[u8]> {
        Ok(&self.contents[*self.open.get(&number).ok_or(Refused::Otherwise)?])
    }

    pub fn resize(&mut self, number: u8, size: usize) -> Done {
        let old_size = self.read(number)?.len();
        let copies = self.alive().filter(|file| *file == self.open[&number]).count();
        let bytes = self.bytes() - copies * old_size + copies * size;
        require(bytes <= self.quota.size as usize, Refused::NoSpace)?;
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
        if !is_folder && self.names.get(to) == self.names.get(from) {
            return Ok(());
        }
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
