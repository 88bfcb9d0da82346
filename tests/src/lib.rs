//! The suite that every backend of hitcube runs
