//! pagu over HTTP: the API, the gateway and the room.
