package rabbitclients

import (
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
)

func TestACeleryWorkerRunsItsTasksThroughAKill(t *testing.T) {
	t.Parallel()
	need(t, "python3-celery", python, "-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec('celery'))")
	b := brokertest.StartProcess(t, broker.Config{Grace: -1})
	start(t, b.AMQP, python, "-m", "celery", "--quiet", "--app", "tasks", "worker", "--concurrency", "2")
	caller := start(t, b.AMQP, python, "call_tasks.py", t.TempDir())
	caller.await("tasks are pending")
	b.Kill()
	b.Start()
	caller.proceed()
	caller.finish()
}

func TestABunnyProgramRoutesByTopicAndAcknowledges(t *testing.T) {
	t.Parallel()
	need(t, "ruby-bunny", "ruby", "-e", "gem 'bunny'")
	start(t, startBroker(t), "ruby", "topics.rb").finish()
}

func TestAPikaProgramConfirmsCallsAndRetries(t *testing.T) {
	t.Parallel()
	need(t, "python3-pika", python, "-c", "import pika")
	start(t, startBroker(t), python, "orders.py").finish()
}

// startBroker returns the address of its AMQP port.
func startBroker(t *testing.T) string {
	var config broker.Config
	config.Gateways.AMQP = brokertest.AnyPort
	return brokertest.HostPort(brokertest.Start(t, config).Gateways().AMQP)
}
