package pubsubapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // Publishers may compress their requests.
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"example.com/tandem/model/gateway/pubsub/api"
)

const (
	streamingPull = "/google.pubsub.v1.Subscriber/StreamingPull"
	// prefixBytes is what gRPC puts before each message.
	prefixBytes = 5
)

var errFarAhead = status.Error(codes.ResourceExhausted, "The client has sent too much that the broker has yet to take.")

// grpcBody is a request's body. The gRPC library reads all of that into memory as it comes, so
// this bounds what the library has read and the call has not taken.
type grpcBody struct {
	io.ReadCloser
	request *http.Request
	ahead   atomic.Int64
}

type bodyKey struct{}

func (b *grpcBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.ahead.Add(int64(n)) > maxRequestBytes+windowBytes {
		return 0, errFarAhead
	}
	return n, err
}

// receive takes a call's next request.
func (b *grpcBody) receive(stream grpc.ServerStream, request proto.Message) error {
	next := arrival{request: request}
	if err := stream.RecvMsg(&next); err != nil {
		return err
	}
	b.ahead.Add(-min(b.ahead.Load(), int64(next.bytes+prefixBytes))) // It may have come compressed.
	return next.err
}

// arrival is what the codec decodes into. The library would report the codec's own error as INTERNAL.
type arrival struct {
	request proto.Message
	bytes   int
	err     error
}

// codec is the library's own, with a limit on what it decodes.
type codec struct{ encoding.CodecV2 }

func (codec) Unmarshal(data mem.BufferSlice, into any) error {
	whole, next := data.MaterializeToBuffer(mem.DefaultBufferPool()), into.(*arrival)
	defer whole.Free()
	next.bytes, next.err = whole.Len(), decodeRequest(whole.ReadOnlyData(), next.request)
	return nil
}

// decodeRequest counts the fields before it decodes them.
func decodeRequest(encoded []byte, request proto.Message) error {
	for rest, count := encoded, 0; len(rest) > 0; count++ {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			break // The decoder says what is wrong.
		}
		if count == maxElements {
			return errTooManyElements
		}
		rest = rest[size:]
	}
	if err := proto.Unmarshal(encoded, request); err != nil {
		return status.Errorf(codes.InvalidArgument, "The request is malformed: %v.", err)
	}
	return nil
}

func (a *API) serveGRPC(w http.ResponseWriter, r *http.Request) {
	body := &grpcBody{ReadCloser: r.Body, request: r}
	r = r.WithContext(context.WithValue(r.Context(), bodyKey{}, body))
	r.Body = body
	a.grpc.ServeHTTP(w, r)
}

// serveCall is the handler of every method.
func (a *API) serveCall(_ any, stream grpc.ServerStream) error {
	ctx := stream.Context()
	name, _ := grpc.MethodFromServerStream(stream)
	m, body := methods[name], ctx.Value(bodyKey{}).(*grpcBody)
	if m == nil && name != streamingPull {
		return unimplemented(name)
	}
	e, err := a.open(body.request)
	if err != nil {
		return err
	}
	defer e.close()
	if name == streamingPull {
		return a.serveStream(e, stream, body)
	}
	request := m.request()
	if err := body.receive(stream, request); err != nil {
		return err
	}
	response, err := e.call(ctx, m, request)
	if err != nil {
		return err
	}
	return stream.SendMsg(response)
}

func unimplemented(what string) error {
	return status.Errorf(codes.Unimplemented, "Tandem does not support %.200q. Its own users and permissions take the place of IAM.", what)
}

// call carries out a method that has one request and one response.
func (e *exchange) call(ctx context.Context, m *method, request proto.Message) (proto.Message, error) {
	call := m.call(request)
	if deadline, limited := ctx.Deadline(); limited {
		call.Patience = max(time.Until(deadline), 1)
	}
	if err := e.send(ctx, call); err != nil {
		return nil, err
	}
	answer, err := e.receive(ctx)
	if answer == nil && call.Method == api.Pull {
		e.cancel()
	}
	if err == nil {
		err = ackFailures(answer)
	}
	if err != nil {
		return nil, err
	}
	return m.response(answer), nil
}

func (a *API) serveStream(e *exchange, stream grpc.ServerStream, body *grpcBody) error {
	forward := func(ctx context.Context, method api.Method) error {
		request := new(pb.StreamingPullRequest)
		if err := body.receive(stream, request); err != nil {
			return err
		}
		return e.send(ctx, streamCall(method, request))
	}
	ctx, stop := context.WithCancelCause(stream.Context())
	defer stop(nil)
	err := forward(ctx, api.StreamingPull)
	if err == nil {
		defer e.cancel()
		go func() { // The end of the call ends its reading.
			for ctx.Err() == nil {
				if err := forward(ctx, api.Continue); err != nil {
					stop(err)
				}
			}
		}()
		err = e.respond(ctx, stream)
	}
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	if errors.Is(err, io.EOF) { // The client has closed its side.
		return nil
	}
	return err
}

func (e *exchange) respond(ctx context.Context, stream grpc.ServerStream) error {
	for {
		answer, err := e.receive(ctx)
		switch {
		case err != nil:
		case answer.Opened:
			err = stream.SendHeader(nil)
		default:
			err = stream.SendMsg(streamResponse(answer))
		}
		if err == nil {
			err = e.send(ctx, &api.Call{Method: api.Sent})
		}
		if err != nil {
			return err
		}
	}
}
