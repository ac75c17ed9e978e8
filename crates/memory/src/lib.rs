//! A vault: storing, indexing, ranking, forgetting.
