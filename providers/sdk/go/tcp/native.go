//go:build !wasip1

package tcp

import (
	"errors"
	"fmt"
)

func open(string, uint16) (connection, error) {
	return nil, fmt.Errorf("only a provider has the host's connections: %w", errors.ErrUnsupported)
}
