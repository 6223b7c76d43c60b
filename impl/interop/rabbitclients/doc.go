// Package rabbitclients has only tests. They run programs that were written for RabbitMQ, with
// Celery, Bunny and pika, against a broker on real sockets.
package rabbitclients
