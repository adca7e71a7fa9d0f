//! Tables by their names: in a warehouse folder, and through a REST catalog.
