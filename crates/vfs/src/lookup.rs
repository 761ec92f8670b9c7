//! Follows a path through the tree. A link's target is a path in this tree too, never the host's.
//!
//! - Assumes: a path, and a link's target, has at most 4,096 bytes.
//! - Does not trust: every part of a path, and that links do not form a loop.

use super::fault::Errno;
use super::metadata::{FileType, Permission};
use super::tree::{Node, Tree};
use super::workspace::InodeId;
use wardian_data::LONGEST_NAME;

/// As on Linux.
const MOST_LINKS: u32 = 40;

/// A path split into the folder that holds its last name, and that name.
pub struct Location {
    pub folder: Node,
    /// `None` if the path ends in `.` or `..`, and so means `folder` itself.
    pub name: Option<Box<str>>,
    pub must_be_folder: bool,
}

/// What to do if a path's last name is a link.
#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    Keep,
}

struct Walk<'t> {
    tree: &'t Tree,
    folder: Node,
    above: Vec<Node>,
    links_left: u32,
    must_be_folder: bool,
}

impl Tree {
    pub fn locate(&self, start: &Node, path: &str, last: LastLink) -> Result<Location, Errno> {
        if path.is_empty() || path.contains('\0') {
            return Err(Errno::NotFound);
        }
        let folder = if path.starts_with('/') { Node::Root } else { start.clone() };
        let must_be_folder = path.ends_with('/');
        let mut walk =
            Walk { tree: self, folder, above: Vec::new(), links_left: MOST_LINKS, must_be_folder };
        let mut name = walk.along(path)?;
        while last == LastLink::Follow
            && let Some(target) = name.and_then(|name| walk.link_target(name))
        {
            walk.must_be_folder |= target.ends_with('/');
            name = walk.through(target)?;
        }
        let name = name.map(Box::from);
        Ok(Location { folder: walk.folder, name, must_be_folder: walk.must_be_folder })
    }

    pub fn at(&self, location: &Location) -> Result<Node, Errno> {
        let Some(name) = &location.name else { return Ok(location.folder.clone()) };
        let node = self.child(&location.folder, name)?;
        if location.must_be_folder && self.file_type(&node)? != FileType::Folder {
            return Err(Errno::NotFolder);
        }
        Ok(node)
    }

    /// The workspace folder and the name, for a change to the tree.
    pub fn changeable<'l>(&self, location: &'l Location) -> Result<(InodeId, &'l str), Errno> {
        let Node::Private(folder) = location.folder else { return Err(Errno::ReadOnly) };
        let name = location.name.as_ref().ok_or(Errno::Busy)?;
        self.workspace.metadata(folder)?.require(Permission::Write)?;
        Ok((folder, name))
    }

    /// The same, for a name that must be new.
    pub fn vacant<'l>(&self, location: &'l Location) -> Result<(InodeId, &'l str), Errno> {
        match &location.name {
            Some(name) if self.child(&location.folder, name).is_err() => self.changeable(location),
            _ => Err(Errno::Exists),
        }
    }
}

impl<'t> Walk<'t> {
    /// Goes as far as the folder that holds the last name, which it returns.
    fn along<'p>(&mut self, path: &'p str) -> Result<Option<&'p str>, Errno> {
        let mut name = None;
        for part in path.split('/').filter(|part| !part.is_empty()) {
            if let Some(name) = name.take() {
                self.enter(name)?;
            }
            self.tree.metadata(&self.folder)?.require_to_enter()?;
            match part {
                "." => {}
                ".." => {
                    self.folder = match self.above.pop() {
                        Some(above) => above,
                        None => self.tree.parent(&self.folder)?,
                    }
                }
                _ if part.len() > LONGEST_NAME => return Err(Errno::NameTooLong),
                _ => name = Some(part),
            }
        }
        Ok(name)
    }

    fn enter(&mut self, name: &str) -> Result<(), Errno> {
        if let Some(target) = self.link_target(name) {
            return self.through(target)?.map_or(Ok(()), |name| self.enter(name));
        }
        let child = self.tree.child(&self.folder, name)?;
        self.above.push(std::mem::replace(&mut self.folder, child));
        Ok(())
    }

    fn link_target(&self, name: &str) -> Option<&'t str> {
        let (Node::Private(folder), workspace) = (&self.folder, &self.tree.workspace) else {
            return None;
        };
        workspace.link_target(workspace.child(*folder, name).ok()?)
    }

    fn through(&mut self, target: &'t str) -> Result<Option<&'t str>, Errno> {
        self.links_left = self.links_left.checked_sub(1).ok_or(Errno::Loop)?;
        if target.starts_with('/') {
            self.folder = Node::Root;
            self.above = Vec::new();
        }
        self.along(target)
    }
}
