package sinter

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/sinter-sdk/sinter/internal/abi"
	"github.com/sinter-sdk/sinter/internal/effects"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

// Kind tells the host how a call failed. Wrap one, as in fmt.Errorf("the disk is busy%w", Transient).
// Any other error, and a panic, is permanent. A state that is returned with an error is kept.
type Kind = effects.Kind

const (
	// Transient says that nothing changed, and the host tries again.
	Transient = effects.Transient
	// Interrupted says that the call may have taken effect. The host calls again with Uncertain set.
	Interrupted = effects.Interrupted
	// Undecidable says that there is no way to find out whether it took effect, so a person decides.
	Undecidable = effects.Undecidable
	// NeedsReplacement, from an update, says that this change needs a new object.
	NeedsReplacement = effects.NeedsReplacement
)

// At names the property at fault. Wrap one, as in fmt.Errorf("the zone is full%w", At("/zone")).
type At string

// Error is empty, so that it adds nothing to the message that wraps it.
func (At) Error() string { return "" }

// ErrSettled is wrapped by a Create that has looked, and knows that no call of it has left an object. Its
// failure is then permanent even if the call is Uncertain.
var ErrSettled = errors.New("")

// ErrUnchecked, returned by Read with the object, says that nothing could be compared, so that a drift
// check does not call the object in sync.
var ErrUnchecked = errors.New("nothing could be compared")

const mostFrames = 24

func failure(err error, state abi.Option[wit.State]) wit.Failure {
	var kind Kind
	errors.As(err, &kind)
	var refusal effects.Refusal
	errors.As(err, &refusal)
	var property At
	errors.As(err, &property)
	message := err.Error()
	// An error of net/http quotes the whole URL.
	if request := (*url.Error)(nil); errors.As(err, &request) {
		message = strings.ReplaceAll(message, strconv.Quote(request.URL), effects.Shown(request.URL))
	}
	return wit.Failure{
		Kind:         uint8(kind),
		Message:      strings.ToValidUTF8(message, "?"),
		Property:     optional(string(property)),
		State:        state,
		RetryAfterMs: milliseconds(refusal.RetryAfter),
	}
}

// catch is deferred. It logs where a panic came from, and makes an error of it.
func catch(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	effects.Cut()
	*err = fmt.Errorf("panic: %v", cause)
	callers := make([]uintptr, mostFrames)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	trace, sdk := (*err).Error(), reflect.TypeFor[Call]().PkgPath()
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !hasPrefix(frame.Function, "runtime.", "sinter:", sdk+".", sdk+"/internal/") {
			trace += fmt.Sprintf("\n%s\n    %s:%d", frame.Function, frame.File, frame.Line)
		}
	}
	slog.New(hostLog{}).Error(trace)
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func milliseconds(wait time.Duration) abi.Option[uint32] {
	if wait <= 0 {
		return abi.None[uint32]()
	}
	return abi.Some(uint32(min(wait.Milliseconds(), math.MaxUint32)))
}
