package http

import _ "unsafe" // for go:linkname

// The SDK sets this.
//
//go:linkname sinterRoundTrip
var sinterRoundTrip func(*Request) (*Response, error)

// RoundTrip hands the request to sinter, which has the connections, the proxy and the settings of TLS.
func (t *Transport) RoundTrip(request *Request) (*Response, error) {
	return sinterRoundTrip(request)
}
