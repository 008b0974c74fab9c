package tcp

import (
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/sinter-sdk/sinter/internal/abi"
	"github.com/sinter-sdk/sinter/internal/effects"
	wit "github.com/sinter-sdk/sinter/internal/sinter_net_tcp"
)

// Each read and write is then within the default `limits.answer`.
const largestPiece = 64 << 10

// held has no handle once it is closed.
type held struct{ handle *wit.Connection }

func open(host string, port uint16) (connection, error) {
	opened := wit.ConnectionOpen(host, port)
	if opened.Tag() == abi.ResultErr {
		effects.Cut()
		return nil, failure(opened.Err())
	}
	return &held{opened.Ok()}, nil
}

func (h *held) startTLS(settings TLS) (Session, error) {
	if h.handle == nil {
		return Session{}, net.ErrClosed
	}
	tls := wit.Tls{Check: wit.MakeCheckFull(wit.NamesCurl), Protocols: settings.Protocols}
	switch settings.Check {
	case CheckChain:
		tls.Check = wit.MakeCheckChain()
	case CheckNothing:
		tls.Check = wit.MakeCheckNothing()
	}
	if settings.Authorities != "" {
		tls.Authorities = abi.Some(settings.Authorities)
	}
	if settings.ServerName != "" {
		tls.ServerName = abi.Some(settings.ServerName)
	}
	if settings.Certificates != "" || settings.Key != "" {
		tls.Identity = abi.Some(wit.Identity{Certificates: settings.Certificates, Key: settings.Key})
	}
	session := h.handle.StartTls(tls)
	if session.Tag() == abi.ResultErr {
		return Session{}, failure(session.Err())
	}
	return Session{session.Ok().Certificate, session.Ok().Protocol.Some()}, nil
}

func (h *held) Read(buffer []byte) (int, error) {
	if h.handle == nil {
		return 0, net.ErrClosed
	}
	piece := h.handle.Read(uint32(min(len(buffer), largestPiece)))
	if piece.Tag() == abi.ResultErr {
		return 0, failure(piece.Err())
	}
	if len(piece.Ok()) == 0 && len(buffer) > 0 {
		effects.Cut()
		return 0, io.EOF
	}
	return copy(buffer, piece.Ok()), nil
}

func (h *held) Write(content []byte) (count int, err error) {
	if h.handle == nil {
		return 0, net.ErrClosed
	}
	for piece := range slices.Chunk(content, largestPiece) {
		effects.Sent = true
		if written := h.handle.Write(piece); written.Tag() == abi.ResultErr {
			return count, failure(written.Err())
		}
		count += len(piece)
	}
	return count, nil
}

func (h *held) Close() error {
	if h.handle == nil {
		return net.ErrClosed
	}
	h.handle.Drop()
	h.handle = nil
	return nil
}

func failure(cause wit.Error) error {
	switch cause.Kind {
	case wit.ErrorKindRefused, wit.ErrorKindUnreachable:
		return fmt.Errorf("%s%w", cause.Message, effects.Transient)
	case wit.ErrorKindBroken:
		effects.Cut()
		return fmt.Errorf("%s%w", cause.Message, effects.Interrupted)
	}
	return fmt.Errorf("%s%w", cause.Message, effects.Refusal{})
}
