//! Reading, checking and editing pagu's settings.
