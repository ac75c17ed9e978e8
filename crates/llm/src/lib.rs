//! pagu's one door to models.
