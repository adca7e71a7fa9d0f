//! DataFusion table providers and a catalog on pagehop.
