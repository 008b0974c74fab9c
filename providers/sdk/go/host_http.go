//go:build sinter_http

package sinter

// `sinter provider build` sets the tag for a program that has net/http.
import _ "github.com/sinter-sdk/sinter/internal/transport"
