//! The program that holds a pod's namespaces open, and its image. Kubernetes' own lives in a registry.

use std::io;

use serde_json::json;
use sha2::{Digest, Sha256};

pub const IMAGE: &str = "shakedown.invalid/pause:1";

/// x86-64. Ignoring SIGCHLD has the kernel reap orphans. It needs no other handler: runtimes end it with SIGKILL.
#[rustfmt::skip]
const CODE: &[u8] = &[
    0x6a, 0x00, 0x6a, 0x00, 0x6a, 0x00, // push 0 (mask, restorer, flags)
    0x6a, 0x01,                         // push SIG_IGN
    0xb8, 13, 0, 0, 0,                  // mov eax, SYS_rt_sigaction
    0xbf, 17, 0, 0, 0,                  // mov edi, SIGCHLD
    0x48, 0x89, 0xe6,                   // mov rsi, rsp
    0x31, 0xd2,                         // xor edx, edx
    0x41, 0xba, 8, 0, 0, 0,             // mov r10d, sizeof(sigset_t)
    0x0f, 0x05,                         // syscall
    0xb8, 34, 0, 0, 0,                  // wait: mov eax, SYS_pause
    0x0f, 0x05,                         // syscall
    0xeb, 0xf7,                         // jmp wait
];

/// A static executable: the ELF header, one program header, and the code.
pub fn program() -> Vec<u8> {
    const BASE: u64 = 0x40_0000;
    const HEADER: u16 = 64;
    const SEGMENT: u16 = 56;
    let start = u64::from(HEADER + SEGMENT);
    let size = start + CODE.len() as u64;
    let mut elf = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    // An executable, for x86-64, of version 1; its entry point and where its headers are; no flags and no sections.
    elf.extend([2u16, 62, 1, 0].map(u16::to_le_bytes).concat());
    elf.extend([BASE + start, HEADER.into(), 0].map(u64::to_le_bytes).concat());
    elf.extend([0, 0, HEADER, SEGMENT, 1, 0, 0, 0].map(u16::to_le_bytes).concat());
    // The whole file is loaded, readable and executable.
    elf.extend([1u32, 5].map(u32::to_le_bytes).concat());
    elf.extend([0, BASE, BASE, size, size, 0x1000].map(u64::to_le_bytes).concat());
    elf.extend(CODE);
    elf
}

/// A Docker archive of [`IMAGE`], the same bytes each time.
pub fn archive() -> io::Result<Vec<u8>> {
    let layer = tar_of(&[("pause", &program())])?;
    let config = json!({
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": ["/pause"], "User": "65535:65535"},
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", hex::encode(Sha256::digest(&layer)))]},
    });
    let manifest = json!([{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]);
    tar_of(&[
        ("manifest.json", manifest.to_string().as_bytes()),
        ("config.json", config.to_string().as_bytes()),
        ("layer.tar", &layer),
    ])
}

fn tar_of(files: &[(&str, &[u8])]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, name, *content)?;
    }
    archive.into_inner()
}
