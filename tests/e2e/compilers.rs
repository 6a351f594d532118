//! Compiler families, wrappers and `fortmod doctor`.
