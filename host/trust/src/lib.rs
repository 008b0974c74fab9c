//! Decides which certificates to trust, as curl and libpq do.
