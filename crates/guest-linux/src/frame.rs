//! The frames between the host and the agent: a kind, a little-endian u32 length, and a payload.

/// No payload is longer. Data is split to fit.
pub const LARGEST_PAYLOAD: usize = 128 << 10;
/// Where the agent listens, if its monitor has no serial port for it.
pub const VSOCK_PORT: u32 = 1;
/// A kind and a length.
pub const HEADER_BYTES: usize = 5;

/// How the paths of the working directory start.
pub const WORK: &str = "work";
/// How those of `/tmp` do.
pub const SCRATCH: &str = "tmp";
/// In the `Attributes` of a symbolic link.
pub const NO_MODE: u64 = u64::MAX;

/// What a frame holds. Those that change a file go both ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// From the agent: it has booted. Or from the host, and then back: the files are in place.
    Ready,
    /// From the host, first of each command: the [`Setup`], then bytes of entropy.
    Setup,
    /// From the host: `NAME=value`.
    Variable,
    /// A new folder's path.
    Folder,
    /// The path of a file, which is made or emptied. Its content follows as `Data`.
    File,
    /// From the host: the script follows as `Data`.
    Script,
    /// From the host: the request for the Python runner follows. From the agent: its reply does.
    Python,
    /// More of the last file.
    Data,
    /// From the host: start. The payload is the script's arguments, each ended by NUL.
    Run,
    /// From the host: standard input. An empty one ends it.
    Stdin,
    /// From the host: kill the command. From the agent: it has ended, so send this too.
    Stop,
    /// From the agent.
    Stdout,
    /// From the agent.
    Stderr,
    /// From the agent: the status as `waitpid` gives it, the count of kills for lack of memory, and
    /// the peak memory.
    Exit,
    /// The path of what is gone, with all that was in it.
    Removed,
    /// From the agent: every change has been sent.
    Done,
    /// A pair: its path and its target.
    SymbolicLink,
    /// A pair: a new path of a file, and one that it has.
    HardLink,
    /// A mode, the nanoseconds from 1970 to the last change, and a path.
    Attributes,
    /// A session's working directory and variables, as `agent/shell.rs` has them.
    Shell,
    /// From the agent: it cannot read the rest of the changes.
    Incomplete,
    /// From the host, in place of a script: a [`Program`] follows as `Data`.
    Program,
    /// From the agent: a program has read so many more bytes of its input.
    Taken,
    /// From the host: a signal's number, for the program.
    Signal,
    /// From the host: nobody reads `Stdout`, or `Stderr`, whichever is the payload.
    Unread,
}

impl Kind {
    /// `None` for a byte that is no kind.
    pub fn from_byte(byte: u8) -> Option<Self> {
        use Kind::*;
        let all = [
            Ready,
            Setup,
            Variable,
            Folder,
            File,
            Script,
            Python,
            Data,
            Run,
            Stdin,
            Stop,
            Stdout,
            Stderr,
            Exit,
            Removed,
            Done,
            SymbolicLink,
            HardLink,
            Attributes,
            Shell,
            Incomplete,
            Program,
            Taken,
            Signal,
            Unread,
        ];
        all.get(usize::from(byte)).copied()
    }

    /// A whole frame.
    pub fn frame(self, payload: &[u8]) -> Vec<u8> {
        [&[self as u8][..], &(payload.len() as u32).to_le_bytes(), payload].concat()
    }
}

/// The kind and the length of a payload, if both are allowed.
pub fn read_header([kind, length @ ..]: [u8; HEADER_BYTES]) -> Option<(Kind, usize)> {
    let length = u32::from_le_bytes(length) as usize;
    Kind::from_byte(kind).zip((length <= LARGEST_PAYLOAD).then_some(length))
}

/// Nanoseconds since 1970; the limits on memory, file bytes, entries and processes; whether the
/// command is a session's; whether it starts from the last command's files; and whether it has input.
pub type Setup = [u64; 8];

/// Its umask, whether its errors go with its output, and the count of its arguments. Texts follow,
/// each ended by NUL: its path, its name, its folder, the arguments, and the variables.
pub type Program = [u64; 3];

/// Two paths as a payload.
pub fn write_pair(pair: [&[u8]; 2]) -> Vec<u8> {
    pair.join(&0)
}

/// What is before the first NUL, and what is after it.
pub fn read_pair(payload: &[u8]) -> Option<[&[u8]; 2]> {
    let mut parts = payload.splitn(2, |byte| *byte == 0);
    Some([parts.next()?, parts.next()?])
}

/// Numbers as a payload.
pub fn write_numbers(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

/// The numbers at the start of a payload, and the rest of it.
pub fn read_numbers<const N: usize>(payload: &[u8]) -> Option<([u64; N], &[u8])> {
    let (numbers, rest) = payload.split_at_checked(N * 8)?;
    Some((std::array::from_fn(|index| u64::from_le_bytes(numbers.as_chunks().0[index])), rest))
}
