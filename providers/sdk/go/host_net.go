//go:build sinter_net

package sinter

// `sinter provider build` sets the tag for a program that has net.
import _ "github.com/sinter-sdk/sinter/internal/sockets"
