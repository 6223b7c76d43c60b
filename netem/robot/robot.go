// Package robot is a worked example of live messaging that keeps time: a robot with a
// camera, a pose, a configuration and commands, and a viewer that watches it. It uses only
// the offered API. Its tests run it in one process, and in the lab on a narrow link.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package robot

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/tandem/impl/client"
)

// The robot's topics.
const (
	Camera = "robot/camera"
	Pose   = "robot/pose"
	Config = "robot/config"
	// Move takes requests.
	Move = "robot/move"
)

const (
	frameBytes  = 1_000_000
	framePeriod = time.Second / 30
	posePeriod  = time.Second / 200
)

// Robot is the program on board.
type Robot struct {
	client *client.Client
}

// Start returns a robot that is ready to run, and that already obeys commands.
func Start(ctx context.Context, broker string, options ...client.Option) (*Robot, error) {
	c, err := client.Connect(ctx, broker, append(options,
		client.WithNeverWait(Camera, Pose), // A slow viewer gets gaps, and the sensors keep their rates.
		client.WithUrgency(1, Pose),        // A pose cuts into a frame,
		client.WithUrgency(2, "$reply/+"),  // and the answer to a command passes both.
	)...)
	if err != nil {
		return nil, err
	}
	r := &Robot{c}
	if err := r.announce(ctx); err != nil {
		return nil, errors.Join(err, c.Close(ctx))
	}
	return r, nil
}

func (r *Robot) announce(ctx context.Context) error {
	// In a group, a command is run once even if a second controller is started beside this one.
	if _, err := r.client.SubscribeFunc(ctx, Move, r.obey, client.WithGroup("controllers")); err != nil {
		return err
	}
	if err := r.client.Register(ctx, Camera, Pose); err != nil {
		return err
	}
	_, err := r.client.PublishMessage(ctx, client.Message{Topic: Config, Payload: []byte("speed=2"), Retain: true}) // A viewer that joins late gets it too.
	return err
}

// obey is never handed a command whose sender has stopped waiting for it.
func (r *Robot) obey(command client.Message) {
	const replyTime = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), replyTime)
	defer cancel()
	_ = r.client.Reply(ctx, command, []byte("moved "+command.Text())) // The sender hears that its command is in doubt.
}

// Run publishes the pose, and the camera's frames if it is on, until ctx ends.
func (r *Robot) Run(ctx context.Context, cameraOn bool) error {
	sensors, ctx := errgroup.WithContext(ctx)
	sensors.Go(func() error { return r.sense(ctx, Pose, posePeriod, make([]byte, 8)) })
	if cameraOn {
		sensors.Go(func() error { return r.sense(ctx, Camera, framePeriod, make([]byte, frameBytes)) })
	}
	return sensors.Wait()
}

func (r *Robot) sense(ctx context.Context, topic string, period time.Duration, reading []byte) error {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if err := r.client.TryPublish(topic, reading); err != nil {
				return err
			}
		}
	}
}

// Close delivers what is still on its way, and disconnects.
func (r *Robot) Close(ctx context.Context) error { return r.client.Close(ctx) }
