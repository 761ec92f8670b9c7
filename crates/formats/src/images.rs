//! Lets through only the images that the vendors take. One that they refuse stays in the
//! conversation, and so fails every later request too.
//!
//! - Assumes: the bytes are within the workspace's limit.
//! - Does not trust: a file's name, or any byte of it.

use std::io::Cursor;
use std::sync::LazyLock;

use image::{DynamicImage, ImageFormat, ImageReader, Limits};

use wardian_base::Result;
use wardian_base::executor::spawn_blocking;
use wardian_base::turns::Turns;

#[derive(Debug)]
pub struct Picture {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

/// In base64 this is just below Anthropic's 5 MB.
const MOST_BYTES: usize = 3_700_000;
/// Anthropic's limits on a side: always, and once a conversation has over 20 images.
const LONGEST_SIDE: u32 = 8000;
const LONGEST_SIDE_AMONG_MANY: u32 = 2000;
const MOST_DECODED_BYTES: u64 = 4 * (LONGEST_SIDE as u64).pow(2);
const DAMAGED: &str = "it is damaged";

/// The picture, or why it cannot be shown.
pub type Checked = Result<Picture, String>;

/// By its first bytes.
pub fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    image::guess_format(bytes).ok().filter(|format| matches!(format, Png | Jpeg | Gif | WebP))
}

pub async fn check(bytes: Vec<u8>, format: ImageFormat) -> Result<Checked> {
    // Bounds the memory of all decoders together.
    static DECODERS: LazyLock<Turns> = LazyLock::new(|| Turns::new(2));
    let turn = DECODERS.take().await?;
    let checking = spawn_blocking(move || (fit(bytes, format), turn).0)?;
    Ok(checking.await.unwrap_or_else(|_panic| Err(DAMAGED.into())))
}

pub fn fit(mut bytes: Vec<u8>, format: ImageFormat) -> Checked {
    within_size(&bytes)?;
    let image = decode(&bytes, format)?;
    let mut format = format;
    if image.width().max(image.height()) > LONGEST_SIDE_AMONG_MANY {
        format = if format == ImageFormat::Jpeg { format } else { ImageFormat::Png };
        let smaller = image.thumbnail(LONGEST_SIDE_AMONG_MANY, LONGEST_SIDE_AMONG_MANY);
        bytes.clear();
        smaller.write_to(&mut Cursor::new(&mut bytes), format).map_err(|_| DAMAGED)?;
        within_size(&bytes)?;
    }
    Ok(Picture { media_type: format.to_mime_type(), bytes })
}

fn within_size(bytes: &[u8]) -> Result<(), String> {
    if bytes.len() > MOST_BYTES { Err(format!("it has over {MOST_BYTES} bytes")) } else { Ok(()) }
}

fn decode(bytes: &[u8], format: ImageFormat) -> Result<DynamicImage, String> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = Limits::default();
    limits.max_image_width = Some(LONGEST_SIDE);
    limits.max_image_height = Some(LONGEST_SIDE);
    limits.max_alloc = Some(MOST_DECODED_BYTES);
    reader.limits(limits);
    match reader.decode() {
        Ok(image) if image.width() > 0 && image.height() > 0 && is_whole(bytes, format) => {
            Ok(image)
        }
        Err(image::ImageError::Limits(_)) => {
            Err(format!("it is too large; a side may have {LONGEST_SIDE} pixels"))
        }
        _ => Err(DAMAGED.into()),
    }
}

/// The decoders forgive a missing end, and a vendor's may not.
fn is_whole(bytes: &[u8], format: ImageFormat) -> bool {
    let last = |mark: &[u8]| bytes.windows(mark.len()).rposition(|window| window == mark);
    match format {
        ImageFormat::Jpeg => last(b"\xff\xd9") > last(b"\xff\xda"),
        ImageFormat::Png => last(b"IEND\xae\x42\x60\x82").is_some(),
        _ => true,
    }
}
