//! One life, and the driver that keeps lives going.
