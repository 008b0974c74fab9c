//! Keeps the engine's rows, encrypted, in redb or PostgreSQL.
