# Routes by topic through Bunny, and acknowledges by hand.

require "bunny"

def expect(got, wanted)
  raise "got #{got.inspect}, and wanted #{wanted.inspect}" unless got == wanted
end

connection = Bunny.new(ENV.fetch("AMQP_URL"), continuation_timeout: 120_000, read_timeout: 120).start
channel = connection.create_channel
weather = channel.topic("weather", durable: true)
europe = channel.queue("europe", durable: true).bind(weather, routing_key: "europe.#")
storms = channel.queue("", exclusive: true).bind(weather, routing_key: "*.*.storm")

channel.confirm_select
%w[europe.oslo.snow asia.manila.storm europe.lisbon.storm europe america.lima.sun].each do |key|
  weather.publish(key.upcase, routing_key: key, persistent: true, headers: { "words" => key.split(".") })
end
expect channel.wait_for_confirms, true
expect [europe.message_count, storms.message_count], [3, 2]

# With a prefetch of one, each message waits for the answer to the one before.
inbox = Queue.new
worker = connection.create_channel
worker.prefetch(1)
worker.queue("europe", durable: true).subscribe(manual_ack: true) { |*delivery| inbox << delivery }
info, properties, body = inbox.pop
expect [info.routing_key, info.redelivered?, body], ["europe.oslo.snow", false, "EUROPE.OSLO.SNOW"]
expect properties.headers["words"], %w[europe oslo snow]
expect europe.message_count, 2
worker.nack(info.delivery_tag, false, true)
info, = inbox.pop
expect [info.routing_key, info.redelivered?], ["europe.oslo.snow", true]
worker.ack(info.delivery_tag)
info, = inbox.pop
expect info.routing_key, "europe.lisbon.storm"
worker.ack(info.delivery_tag)
expect inbox.pop.first.routing_key, "europe"

# What a channel has not acknowledged goes back when it closes.
worker.close
europe.subscribe(manual_ack: true) { |*delivery| inbox << delivery }
info, = inbox.pop
expect [info.routing_key, info.redelivered?], ["europe", true]
channel.ack(info.delivery_tag)
expect Array.new(2) { storms.pop.last }, %w[ASIA.MANILA.STORM EUROPE.LISBON.STORM]
expect [europe.message_count, storms.message_count], [0, 0]
connection.close
puts "done"
