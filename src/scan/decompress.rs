//! Opening a file through the decompressor that its extension names.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

const COMPRESSED_BUFFER_BYTES: usize = 1 << 18;
const EXTENSIONS: [&str; 7] = ["gz", "gzip", "zst", "zstd", "bz2", "lz4", "xz"];
/// Twice the memory that the highest preset of `xz` needs.
const MAX_XZ_MEMORY_KIB: u32 = 130 << 10;

fn get_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub fn is_compressed(path: &Path) -> bool {
    EXTENSIONS.contains(&get_extension(path).as_str())
}

/// Returns the decompressed bytes of `path`. Concatenated streams are read as one, and a stream
/// that is truncated or fails its checksum gives an error.
pub fn open_decompressed(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let file = File::open(path)?;
    if !is_compressed(path) {
        return Ok(Box::new(file));
    }
    let mut reader = BufReader::with_capacity(COMPRESSED_BUFFER_BYTES, file);
    Ok(match get_extension(path).as_str() {
        _ if reader.fill_buf()?.is_empty() => Box::new(io::empty()),
        "gz" | "gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
        "zst" | "zstd" => Box::new(zstd::Decoder::with_buffer(reader)?),
        "bz2" => Box::new(bzip2::bufread::MultiBzDecoder::new(reader)),
        "xz" => Box::new(lzma_rust2::XzReader::new_mem_limit(reader, true, MAX_XZ_MEMORY_KIB)),
        _ => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(FailOnEofReader(reader)))),
    })
}

/// Reads all LZ4 frames of a file. `FrameDecoder` alone stops after each frame.
struct Lz4Frames(lz4_flex::frame::FrameDecoder<FailOnEofReader>);

impl Read for Lz4Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        loop {
            let byte_count = self.0.read(buffer)?;
            if byte_count > 0 || self.0.get_mut().0.fill_buf()?.is_empty() {
                return Ok(byte_count);
            }
        }
    }
}

/// Fails at the end of the file, which `FrameDecoder` would take for the end of a frame.
struct FailOnEofReader(BufReader<File>);

impl Read for FailOnEofReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other("the LZ4 frame has no end mark")),
            byte_count => Ok(byte_count),
        }
    }
}
