//! What the manifests say of the values in a scan's columns, for engines' optimisers.
