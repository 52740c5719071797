//! What an inference round trip showed.
