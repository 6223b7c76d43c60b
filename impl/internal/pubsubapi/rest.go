package pubsubapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
)

const (
	// maxBodyBytes leaves room for base 64.
	maxBodyBytes = maxRequestBytes / 3 * 4
	// bodyTime is how long a client has to send a body, or to take one.
	bodyTime = 2 * time.Minute
)

// route is a method's place in REST, which the method's own annotation gives.
type route struct {
	method *method
	verb   string
	// path captures the value of pathField.
	path      *regexp.Regexp
	pathField string
	// body is the field that the body fills, or "*" for the whole request.
	body string
}

var (
	templateParts = regexp.MustCompile(`^(.*)\{([\w.]+)=(.*)\}(.*)$`)
	iamPath       = regexp.MustCompile(`:(getIamPolicy|setIamPolicy|testIamPermissions)$`)
	upperCase     = regexp.MustCompile(`[A-Z]`)
)

func newRoutes() (routes []route) {
	for _, file := range [...]protoreflect.FileDescriptor{pb.File_google_pubsub_v1_pubsub_proto, pb.File_google_pubsub_v1_schema_proto} {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for k := range service.Methods().Len() {
				described := service.Methods().Get(k)
				if m := methods[fmt.Sprintf("/%s/%s", service.FullName(), described.Name())]; m != nil {
					routes = append(routes, newRoute(m, proto.GetExtension(described.Options(), annotations.E_Http).(*annotations.HttpRule)))
				}
			}
		}
	}
	return routes
}

func newRoute(m *method, rule *annotations.HttpRule) route {
	r := route{method: m, body: rule.GetBody()}
	for verb, template := range map[string]string{
		http.MethodGet: rule.GetGet(), http.MethodPut: rule.GetPut(), http.MethodPost: rule.GetPost(),
		http.MethodPatch: rule.GetPatch(), http.MethodDelete: rule.GetDelete(),
	} {
		if parts := templateParts.FindStringSubmatch(template); parts != nil {
			// A project may have a colon in it. After any other name, a colon begins the method's.
			name := strings.ReplaceAll(strings.Replace(parts[3], "*", "[^/]+", 1), "*", "[^/:]+")
			r.verb, r.pathField, r.path = verb, parts[2], regexp.MustCompile("^"+parts[1]+"("+name+")"+parts[4]+"/?$")
		}
	}
	return r
}

func (a *API) serveREST(w http.ResponseWriter, r *http.Request) {
	response, err := a.callREST(w, r)
	var body []byte
	if err == nil {
		body, err = protojson.MarshalOptions{Multiline: true, Indent: "  "}.Marshal(response)
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(bodyTime)) // Every server of ours has deadlines.
	if err != nil {
		writeError(w, status.Convert(err))
		return
	}
	_, _ = w.Write(append(body, '\n')) // A client that has gone can be told nothing.
}

func (a *API) callREST(w http.ResponseWriter, r *http.Request) (proto.Message, error) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Time{}) // The connection may still have the last response's.
	_ = control.SetReadDeadline(time.Now().Add(bodyTime))
	for _, route := range a.routes {
		if route.verb != r.Method {
			continue
		}
		match := route.path.FindStringSubmatch(r.URL.Path)
		if match == nil {
			continue
		}
		e, err := a.open(r)
		if err != nil {
			return nil, err
		}
		defer e.close()
		request := route.method.request()
		if err := route.fill(request.ProtoReflect(), r, match[1]); err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "Invalid JSON payload or parameter received: %.500s.", strings.ToValidUTF8(err.Error(), "?"))
		}
		_ = control.SetReadDeadline(time.Time{})
		return e.call(r.Context(), route.method, request)
	}
	if iam := iamPath.FindStringSubmatch(r.URL.Path); iam != nil {
		return nil, unimplemented(iam[1])
	}
	return nil, status.Errorf(codes.NotFound, "Pub/Sub has no method at %.20s %.300q. Its paths begin with /v1/projects/.", r.Method, r.URL.Path)
}

// fill sets a request's fields from the body, the query and the path, of which the last counts most.
func (route *route) fill(request protoreflect.Message, r *http.Request, name string) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	if route.verb == http.MethodPatch && len(body) > 0 {
		// Google also takes a mask's paths in snake case, and protojson does not.
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(body, &fields); err != nil {
			return err
		}
		for _, key := range [...]string{"updateMask", "update_mask"} {
			if mask := new(string); json.Unmarshal(fields[key], mask) == nil {
				query.Add(key, *mask)
				delete(fields, key)
			}
		}
		body, _ = json.Marshal(fields) // It has just been read.
	}
	if target := request; len(body) > 0 && route.body != "" {
		if route.body != "*" {
			target = request.Mutable(fieldOf(request, route.body)).Message()
		}
		if err := protojson.Unmarshal(body, target.Interface()); err != nil {
			return err
		}
	}
	for key, values := range query {
		for _, value := range values {
			if err := setField(request, key, value); err != nil {
				return err
			}
		}
	}
	return setField(request, route.pathField, name)
}

func readBody(r *http.Request) ([]byte, error) {
	var reader io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		unzipped, err := gzip.NewReader(reader)
		if err != nil {
			return nil, err
		}
		reader = unzipped
	}
	body, err := io.ReadAll(io.LimitReader(reader, maxBodyBytes+1))
	switch {
	case len(body) > maxBodyBytes:
		return nil, fmt.Errorf("the body is larger than %d bytes", maxBodyBytes)
	case bytes.Count(body, []byte("{")) > maxElements:
		return nil, fmt.Errorf("the body has more than %d objects", maxElements)
	}
	return bytes.TrimSpace(body), err
}

func fieldOf(m protoreflect.Message, name string) protoreflect.FieldDescriptor {
	fields := m.Descriptor().Fields()
	return cmp.Or(fields.ByJSONName(name), fields.ByTextName(name))
}

// setField takes a parameter. It ignores those that are not fields, such as Google's "alt" and "key".
func setField(m protoreflect.Message, path, text string) error {
	name, rest, nested := strings.Cut(path, ".")
	field := fieldOf(m, name)
	switch {
	case field == nil || field.IsList() || field.IsMap():
	case nested && field.Message() != nil:
		return setField(m.Mutable(field).Message(), rest, text)
	case field.Name() == "update_mask":
		mask := m.Mutable(field).Message().Interface().(*fieldmaskpb.FieldMask)
		snake := strings.ToLower(upperCase.ReplaceAllString(text, "_$0"))
		mask.Paths = append(mask.Paths, strings.FieldsFunc(snake, func(r rune) bool { return r == ',' || r == ' ' })...)
	default:
		value, _ := json.Marshal(text) // A string cannot fail.
		if _, err := strconv.Atoi(text); err == nil && field.Enum() != nil || field.Kind() == protoreflect.BoolKind {
			value = []byte(text)
		}
		parsed := m.New()
		if err := protojson.Unmarshal(fmt.Appendf(nil, "{%q:%s}", field.Name(), value), parsed.Interface()); err != nil {
			return err
		}
		proto.Merge(m.Interface(), parsed.Interface())
	}
	return nil
}

// httpStatuses is by gRPC's code. Any other is an internal error.
var httpStatuses = map[codes.Code]int{
	codes.InvalidArgument: http.StatusBadRequest, codes.FailedPrecondition: http.StatusBadRequest,
	codes.Unauthenticated: http.StatusUnauthorized, codes.PermissionDenied: http.StatusForbidden,
	codes.NotFound: http.StatusNotFound, codes.AlreadyExists: http.StatusConflict, codes.ResourceExhausted: http.StatusTooManyRequests,
	codes.Unimplemented: http.StatusNotImplemented, codes.Unavailable: http.StatusServiceUnavailable,
}

// writeError gives an error Google's shape.
func writeError(w http.ResponseWriter, failure *status.Status) {
	var body struct {
		Error struct {
			Code    int               `json:"code"`
			Message string            `json:"message"`
			Status  string            `json:"status"`
			Details []json.RawMessage `json:"details,omitempty"`
		} `json:"error"`
	}
	e := &body.Error
	e.Code, e.Message, e.Status = cmp.Or(httpStatuses[failure.Code()], http.StatusInternalServerError), failure.Message(), code.Code(failure.Code()).String()
	for _, detail := range failure.Proto().GetDetails() {
		if text, err := protojson.Marshal(detail); err == nil {
			e.Details = append(e.Details, text)
		}
	}
	if failure.Code() == codes.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(e.Code)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(&body) // A client that has gone can be told nothing.
}
