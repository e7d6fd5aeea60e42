//! Messages between the processes of a server and its workers: a length, and then that many bytes of postcard. Both
//! ends are the same binary, so the format needs no version.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_dataflow::Deployment;
use weir_plan::Plan;

/// What a child is for. This is its first message, after the [`Children`](crate::Children) that it is one of.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// A socket for each other process follows, and then commands. It answers with events.
    Attempt { deployment: Box<Deployment>, process: usize, processes: usize, threads: usize },
    /// It answers with the functions of the module in this file, which it leaves compiled in the cache.
    Compile(PathBuf),
    /// It answers whether the plan's functions can be opened.
    Probe(Box<Plan>),
}

/// The status of a child that has taken more memory than it may.
pub const OUT_OF_MEMORY: i32 = 71;

/// The status of one that has lost its connection to another process of its attempt.
pub const PEER_LOST: i32 = 72;

pub fn send(mut link: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    link.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(mut link: impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::new());
    link.read_exact(&mut length)?;
    link.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

/// Hands a socket to the process at the other end.
pub fn send_socket(link: &UnixStream, socket: &UnixStream) -> io::Result<()> {
    let (mut space, sockets) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [socket.as_fd()]);
    let mut beside = SendAncillaryBuffer::new(&mut space);
    beside.push(SendAncillaryMessage::ScmRights(&sockets));
    Ok(rustix::net::sendmsg(link, &[IoSlice::new(&[0])], &mut beside, SendFlags::NOSIGNAL).map(drop)?)
}

pub fn receive_socket(link: &UnixStream) -> io::Result<UnixStream> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut beside = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(link, &mut [IoSliceMut::new(&mut [0])], &mut beside, RecvFlags::CMSG_CLOEXEC)?;
    let socket = beside.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    socket.map(UnixStream::from).ok_or_else(|| io::Error::other("no socket has come"))
}

#[cfg(test)]
mod tests {
    use weir_dataflow::{Command, Event};

    use super::*;

    /// What it takes of random frames must be sent as bytes that it takes again, and of which it takes no part.
    fn assert_noise_is_harmless<T: Serialize + DeserializeOwned>() {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..20_000 {
            let length = [random.u64(..80), random.u64(..)][random.usize(..2)];
            let body = (0..80).map(|_| [0, 1, random.u8(..16), random.u8(..)][random.usize(..4)]);
            let frame = Vec::from_iter(length.to_le_bytes().into_iter().chain(body));
            let Ok(message) = receive::<T>(&frame[..]) else { continue };
            let mut sent = Vec::new();
            send(&mut sent, &message).unwrap();
            assert!(receive::<T>(&sent[..]).is_ok() && receive::<T>(&sent[..random.usize(..sent.len())]).is_err());
            taken += 1;
        }
        assert!((100..19_000).contains(&taken), "{taken} were taken");
    }

    #[test]
    fn random_frames_are_refused_or_whole() {
        assert_noise_is_harmless::<Task>();
        assert_noise_is_harmless::<Command>();
        assert_noise_is_harmless::<Event>();
    }
}
