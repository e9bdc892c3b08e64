//! The body of a gRPC request or response: held whole when it is small, streamed otherwise.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{BufMut, Bytes, BytesMut};
use http::HeaderMap;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;

type Error = Box<dyn std::error::Error + Send + Sync>;
type NextFrame = Option<Result<Frame<Bytes>, Error>>;

/// A compression flag and a length come before each message.
pub const PREFIX: usize = 5;

/// Sees a body's frames go by, and is dropped with it.
pub trait Observer: Send + Sync {
    fn frame(&mut self, frame: &Frame<Bytes>);
}

#[derive(Default)]
pub struct GrpcBody {
    head: Bytes,
    rest: Option<BoxBody<Bytes, Error>>,
    trailers: Option<HeaderMap>,
    /// Sent in place of an error from `rest`.
    broken_trailers: Option<HeaderMap>,
    observers: Vec<Box<dyn Observer>>,
}

impl GrpcBody {
    pub fn of_message(message: &[u8], trailers: Option<HeaderMap>) -> Self {
        let mut head = BytesMut::with_capacity(PREFIX + message.len());
        head.put_u8(0);
        head.put_u32(message.len() as u32);
        head.put_slice(message);
        Self {
            head: head.freeze(),
            trailers,
            ..Self::default()
        }
    }

    pub fn streaming<B>(body: B) -> Self
    where
        B: Body<Data = Bytes, Error: Into<Error>> + Send + Sync + 'static,
    {
        // A status that came with the headers must leave with them, not with an empty frame.
        let rest = (!body.is_end_stream()).then(|| body.map_err(Into::into).boxed());
        Self {
            rest,
            ..Self::default()
        }
    }

    /// Reads to the end, unless that takes more than `limit` bytes of message. Either way the body
    /// still yields all that was sent.
    pub async fn gather(&mut self, limit: usize) -> Result<(), Error> {
        let mut head = BytesMut::from(std::mem::take(&mut self.head));
        while let Some(rest) = &mut self.rest {
            let declared = declared_length(&head).unwrap_or(0);
            if declared.max(head.len().saturating_sub(PREFIX)) > limit {
                break;
            }
            head.reserve((PREFIX + declared).saturating_sub(head.len()));
            match rest.frame().await.transpose()?.map(Frame::into_data) {
                Some(Ok(data)) => head.put(data),
                Some(Err(frame)) => (self.trailers, self.rest) = (frame.into_trailers().ok(), None),
                None => self.rest = None,
            }
        }
        self.head = head.freeze();
        Ok(())
    }

    pub fn is_whole(&self) -> bool {
        self.rest.is_none()
    }

    /// The message, if the body is whole and is exactly one that isn't compressed.
    pub fn message(&self) -> Option<Bytes> {
        let single = declared_length(&self.head)? == self.head.len() - PREFIX;
        (self.is_whole() && single && self.head[0] == 0).then(|| self.head.slice(PREFIX..))
    }

    /// As much of the first message as was gathered.
    pub fn beginning(&self) -> &[u8] {
        match self.head.split_first_chunk::<PREFIX>() {
            Some(([0, ..], message)) => message,
            _ => &[],
        }
    }

    pub fn trailers(&self) -> Option<&HeaderMap> {
        self.trailers.as_ref()
    }

    /// Ends the body with `trailers` if its source breaks.
    pub fn when_broken(&mut self, trailers: HeaderMap) {
        self.broken_trailers = Some(trailers);
    }

    pub fn observe(&mut self, observer: impl Observer + 'static) {
        self.observers.push(Box::new(observer));
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<NextFrame> {
        if !self.head.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.head)))));
        }
        if let Some(rest) = &mut self.rest {
            match ready!(Pin::new(rest).poll_frame(context)) {
                Some(Err(_)) if self.broken_trailers.is_some() => {
                    self.trailers = self.broken_trailers.take();
                }
                Some(frame) => return Poll::Ready(Some(frame)),
                None => {}
            }
            self.rest = None;
        }
        Poll::Ready(self.trailers.take().map(Frame::trailers).map(Ok))
    }
}

impl Body for GrpcBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<NextFrame> {
        let next = ready!(self.poll_next(context));
        if let Some(Ok(frame)) = &next {
            self.observers.iter_mut().for_each(|it| it.frame(frame));
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        self.head.is_empty() && self.rest.is_none() && self.trailers.is_none()
    }
}

fn declared_length(frame: &[u8]) -> Option<usize> {
    let length = frame.get(1..PREFIX)?.try_into().ok()?;
    Some(u32::from_be_bytes(length) as usize)
}

/// Takes the first whole message off the front of a stream's bytes.
pub fn split_message(buffer: &mut BytesMut) -> Option<Bytes> {
    let end = PREFIX + declared_length(buffer)?;
    (buffer.len() >= end).then(|| buffer.split_to(end).freeze().slice(PREFIX..))
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};
    use http_body_util::StreamBody;
    use proptest::prelude::*;

    use super::*;

    fn in_pieces(bytes: &[u8], piece: usize, last: Result<Frame<Bytes>, Error>) -> GrpcBody {
        let data = bytes
            .chunks(piece)
            .map(|chunk| Ok(Frame::data(Bytes::copy_from_slice(chunk))));
        GrpcBody::streaming(StreamBody::new(stream::iter(
            data.chain([last]).collect::<Vec<_>>(),
        )))
    }

    fn trailers() -> HeaderMap {
        HeaderMap::from_iter([("grpc-status".parse().unwrap(), 3.into())])
    }

    fn drain(body: GrpcBody) -> (Option<HeaderMap>, Bytes) {
        let all = body.collect().now_or_never().unwrap().unwrap();
        (all.trailers().cloned(), all.to_bytes())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn gathering_loses_nothing(bytes in any::<Vec<u8>>(), piece in 1usize..20, limit in 0usize..120) {
            let mut body = in_pieces(&bytes, piece, Ok(Frame::trailers(trailers())));
            body.gather(limit).now_or_never().unwrap().unwrap();
            prop_assert_eq!(drain(body), (Some(trailers()), bytes.into()));
        }

        #[test]
        fn a_message_is_seen_up_to_the_limit(message in any::<Vec<u8>>(), piece in 1usize..20, limit in 0usize..120) {
            let framed = GrpcBody::of_message(&message, None).head;
            let mut body = in_pieces(&framed, piece, Ok(Frame::trailers(trailers())));
            body.gather(limit).now_or_never().unwrap().unwrap();
            prop_assert_eq!(body.message(), (message.len() <= limit).then(|| message.into()));
        }
    }

    #[test]
    fn compressed_cut_or_repeated_frames_are_no_message() {
        for frames in [
            &b"\x01\0\0\0\x01x"[..],
            b"\0\0\0\0\x02x",
            b"\0\0\0\0\0\0\0\0\0\0",
            b"\0\0",
        ] {
            let body = GrpcBody {
                head: Bytes::from_static(frames),
                ..GrpcBody::default()
            };
            assert_eq!(body.message(), None);
        }
    }

    #[test]
    fn a_broken_stream_ends_with_a_status() {
        let mut body = in_pieces(b"abc", 2, Err("reset".into()));
        body.when_broken(trailers());
        assert_eq!(drain(body), (Some(trailers()), "abc".into()));
    }
}
