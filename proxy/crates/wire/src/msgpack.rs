//! Reads msgpack in place, one item at a time, so that memory doesn't grow with the value.

use rmp::Marker;

use super::fields::Malformed;

/// Deeper values are forwarded without a look inside.
pub const DEPTH_LIMIT: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    /// Also a number too precise for a float.
    String(&'a [u8]),
    Binary(&'a [u8]),
    /// An unknown value: its kind, then any refinements.
    Extension(&'a [u8]),
    /// This many items follow.
    Array(usize),
    /// This many keys follow, each with its value.
    Map(usize),
}

pub struct MsgpackReader<'a>(pub &'a [u8]);

impl<'a> MsgpackReader<'a> {
    pub fn item(&mut self) -> Result<Item<'a>, Malformed> {
        Ok(match Marker::from_u8(self.take(1)?[0]) {
            Marker::Null => Item::Null,
            Marker::True => Item::Bool(true),
            Marker::False => Item::Bool(false),
            Marker::FixPos(number) => Item::Integer(number.into()),
            Marker::FixNeg(number) => Item::Integer(number.into()),
            Marker::U8 => Item::Integer(self.unsigned(1)?.into()),
            Marker::U16 => Item::Integer(self.unsigned(2)?.into()),
            Marker::U32 => Item::Integer(self.unsigned(4)?.into()),
            Marker::U64 => Item::Integer(self.unsigned(8)?.into()),
            Marker::I8 => Item::Integer((self.unsigned(1)? as i8).into()),
            Marker::I16 => Item::Integer((self.unsigned(2)? as i16).into()),
            Marker::I32 => Item::Integer((self.unsigned(4)? as i32).into()),
            Marker::I64 => Item::Integer((self.unsigned(8)? as i64).into()),
            Marker::F32 => Item::Float(f32::from_bits(self.unsigned(4)? as u32).into()),
            Marker::F64 => Item::Float(f64::from_bits(self.unsigned(8)?)),
            Marker::FixStr(length) => Item::String(self.take(length.into())?),
            Marker::Str8 => Item::String(self.sized(1, 0)?),
            Marker::Str16 => Item::String(self.sized(2, 0)?),
            Marker::Str32 => Item::String(self.sized(4, 0)?),
            Marker::Bin8 => Item::Binary(self.sized(1, 0)?),
            Marker::Bin16 => Item::Binary(self.sized(2, 0)?),
            Marker::Bin32 => Item::Binary(self.sized(4, 0)?),
            Marker::FixExt1 => Item::Extension(self.take(2)?),
            Marker::FixExt2 => Item::Extension(self.take(3)?),
            Marker::FixExt4 => Item::Extension(self.take(5)?),
            Marker::FixExt8 => Item::Extension(self.take(9)?),
            Marker::FixExt16 => Item::Extension(self.take(17)?),
            Marker::Ext8 => Item::Extension(self.sized(1, 1)?),
            Marker::Ext16 => Item::Extension(self.sized(2, 1)?),
            Marker::Ext32 => Item::Extension(self.sized(4, 1)?),
            Marker::FixArray(length) => Item::Array(length.into()),
            Marker::Array16 => Item::Array(self.unsigned(2)? as usize),
            Marker::Array32 => Item::Array(self.unsigned(4)? as usize),
            Marker::FixMap(length) => Item::Map(length.into()),
            Marker::Map16 => Item::Map(self.unsigned(2)? as usize),
            Marker::Map32 => Item::Map(self.unsigned(4)? as usize),
            Marker::Reserved => return Err(Malformed),
        })
    }

    /// Takes an item that must be a string, such as a member's name.
    pub fn string(&mut self) -> Result<&'a [u8], Malformed> {
        match self.item()? {
            Item::String(text) => Ok(text),
            _ => Err(Malformed),
        }
    }

    /// Takes one whole value, as bytes.
    pub fn value(&mut self) -> Result<&'a [u8], Malformed> {
        let start = self.0;
        let mut pending = 1usize;
        while pending > 0 {
            let children = match self.item()? {
                Item::Array(length) => length,
                Item::Map(length) => length.saturating_mul(2),
                _ => 0,
            };
            pending = (pending - 1).saturating_add(children);
        }
        Ok(&start[..start.len() - self.0.len()])
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length).ok_or(Malformed)
    }

    fn unsigned(&mut self, width: usize) -> Result<u64, Malformed> {
        let bytes = self.take(width)?.iter();
        Ok(bytes.fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn sized(&mut self, width: usize, extra: usize) -> Result<&'a [u8], Malformed> {
        let length = self.unsigned(width)? as usize;
        self.take(length.saturating_add(extra))
    }
}

pub fn member_string<'a>(object: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    let mut reader = MsgpackReader(object);
    let Ok(Item::Map(length)) = reader.item() else {
        return None;
    };
    for _ in 0..length {
        if reader.string().ok()? == name {
            return reader.string().ok();
        }
        reader.value().ok()?;
    }
    None
}
