package main

// A system with no certificate authorities, such as the Docker image, gets Mozilla's, so
// that a broker there can push to an HTTPS endpoint. Any other system keeps its own.
import _ "golang.org/x/crypto/x509roots/fallback"
