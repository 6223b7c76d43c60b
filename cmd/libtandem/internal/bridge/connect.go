package bridge

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/tandem/impl/client"
)

const (
	// Log is the kind of event whose Cause is a line that the client has logged.
	Log = client.PeerLeft + 1
	// maxPEMBytes bounds a file of certificates or a key.
	maxPEMBytes = 4 << 20
)

// connection is the object of a client's handle. As a source, it gives the client's own events.
type connection struct {
	*reader
	client  *client.Client
	spinner spinner
	// events has no buffer, so that Flush and Close wait for their events to be taken, as they
	// do for a Go handler. It is nil if the caller has not asked for events.
	events chan client.Event
	// closed ends once the client has closed.
	closed    chan struct{}
	markEnded func()
	connected atomic.Bool
	// absenceHidden belongs to the goroutine that reports events.
	absenceHidden bool
}

type connectArguments struct {
	carried // A message, if there is one, is the will.

	Address     string                    `json:"address"`
	Name        string                    `json:"name"`
	Token       string                    `json:"token"`
	TLS         *tlsArguments             `json:"tls"`
	Listen      string                    `json:"listen"`
	Advertise   string                    `json:"advertise"`
	Urgency     map[string]client.Urgency `json:"urgency"`
	NeverWait   []string                  `json:"never_wait"`
	Record      string                    `json:"record"`
	RecordBytes int                       `json:"record_bytes"`
	NoSpin      bool                      `json:"no_spin"`
	Events      bool                      `json:"events"`
}

func connect(ctx context.Context, a connectArguments) (Result, error) {
	if err := handles.checkRoom(); err != nil {
		return Result{}, err
	}
	options, err := a.options()
	if err != nil {
		return Result{}, err
	}
	c := &connection{closed: make(chan struct{})}
	c.markEnded = sync.OnceFunc(func() { close(c.closed) })
	c.reader, c.spinner.enabled = newReader(c, nil), !a.NoSpin
	if a.Events {
		c.events = make(chan client.Event)
		options = append(options, client.OnEvent(c.reportEvent), client.WithLogger(c.logger()))
	}
	// Nobody can take events yet, so a Connect that gives up must not wait for that.
	stop := context.AfterFunc(ctx, c.markEnded)
	c.client, err = client.Connect(ctx, a.Address, options...)
	if !stop() && err == nil {
		err = errors.Join(ctx.Err(), c.client.Close(ctx))
	}
	if err != nil {
		c.markEnded()
		return Result{}, err
	}
	c.connected.Store(true)
	return Result{Handle: handles.add(c)}, nil
}

func (a *connectArguments) options() ([]client.Option, error) {
	options := []client.Option{
		client.WithName(a.Name), client.WithToken(a.Token), client.WithListen(a.Listen), client.WithAdvertise(a.Advertise),
		client.WithNeverWait(a.NeverWait...), client.WithRecording(a.Record, a.RecordBytes),
	}
	for filter, urgency := range a.Urgency {
		options = append(options, client.WithUrgency(urgency, filter))
	}
	if len(a.messages) > 0 {
		if err := a.expect(1); err != nil {
			return nil, err
		}
		options = append(options, client.WithWill(a.messages[0]))
	}
	if a.TLS != nil {
		config, err := a.TLS.config()
		if err != nil {
			return nil, fmt.Errorf("%w: TLS: %w", client.ErrInvalid, err)
		}
		options = append(options, client.WithTLS(config))
	}
	return options, nil
}

// reportEvent leaves out the broker's absence before the first connection. Nobody could be told at the
// time, and afterwards it would read as an outage. If it lasts, the error of Connect has its cause.
func (c *connection) reportEvent(event client.Event) {
	switch {
	case event.Peer == 0 && event.Kind == client.Interrupted && !c.connected.Load():
		c.absenceHidden = true
	case event.Peer == 0 && event.Kind == client.Resumed && c.absenceHidden:
		c.absenceHidden = false
	default:
		c.report(event)
	}
}

func (c *connection) report(event client.Event) {
	select {
	case c.events <- event:
	case <-c.closed:
	}
}

// logger turns the client's warnings into events. The reader's own log adds the time and the level.
func (c *connection) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(logLines{c}, &slog.HandlerOptions{
		Level: slog.LevelWarn,
		ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
			if attribute.Key == slog.TimeKey || attribute.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return attribute
		},
	}))
}

type logLines struct{ connection *connection }

func (l logLines) Write(line []byte) (int, error) {
	l.connection.report(client.Event{Kind: Log, Cause: strings.TrimSpace(string(line))})
	return len(line), nil
}

func (c *connection) fill(ctx context.Context, _ int) error {
	if c.events == nil {
		return fmt.Errorf(`%w: a client gives events only with the option "events"`, client.ErrInvalid)
	}
	var event client.Event
	select {
	case event = <-c.events:
	default:
		select {
		case event = <-c.events:
		case <-c.closed:
			return client.ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	c.heldEvents = append(c.heldEvents, event)
	return nil
}

func (c *connection) close(ctx context.Context) error {
	defer c.markEnded()
	return c.client.Close(ctx)
}

type tlsArguments struct {
	Authorities string `json:"ca"`
	Certificate string `json:"cert"`
	Key         string `json:"key"`
	ServerName  string `json:"server_name"`
}

func (a *tlsArguments) config() (*tls.Config, error) {
	config := &tls.Config{ServerName: a.ServerName}
	if a.Authorities != "" {
		authorities, err := readPEM(a.Authorities)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", a.Authorities)
		}
	}
	if a.Certificate == "" && a.Key == "" {
		return config, nil
	}
	// The files are read again for each connection, so that a renewed certificate is used.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return a.keyPair() }
	_, err := a.keyPair()
	return config, err
}

func (a *tlsArguments) keyPair() (*tls.Certificate, error) {
	if a.Certificate == "" || a.Key == "" {
		return nil, errors.New("cert and key must be given together")
	}
	certificate, err := readPEM(a.Certificate)
	if err != nil {
		return nil, err
	}
	key, err := readPEM(a.Key)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", a.Certificate, a.Key, err)
	}
	return &pair, nil
}

// readPEM also reads a file that was saved with a byte order mark, or as UTF-16.
func readPEM(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxPEMBytes+1))
	if len(text) > maxPEMBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, maxPEMBytes)
	}
	return text, err
}
