import java.util.Arrays;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * The stock client at its defaults, for queues.py. Takes a case, the producers' and the consumer's
 * URLs, the producers, and the seconds of warm-up and of measuring. Prints one figure.
 */
public final class JmsLoad {
    private static final int BODY_BYTES = 1024;
    private static final int WINDOW_MESSAGES = 16384;

    public static void main(String[] arguments) throws Exception {
        long warmUpMs = 1000 * Long.parseLong(arguments[4]);
        long measureMs = 1000 * Long.parseLong(arguments[5]);
        int mode = arguments[0].equals("persistent") ? DeliveryMode.PERSISTENT
                                                     : DeliveryMode.NON_PERSISTENT;
        System.out.println(arguments[0].equals("request")
            ? roundTripUs(open(arguments[1]), open(arguments[2]), warmUpMs, measureMs)
            : rate(arguments[1], open(arguments[2]), Integer.parseInt(arguments[3]), mode,
                   warmUpMs, measureMs));
        System.exit(0); // The client's threads are not daemons.
    }

    private static Session open(String url) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.setExceptionListener(JmsLoad::fail);
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    private static void fail(Exception error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private static MessageProducer producer(Session session, int mode) throws JMSException {
        MessageProducer producer = session.createProducer(null);
        producer.setDeliveryMode(mode);
        return producer;
    }

    private static BytesMessage message(Session session) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(new byte[BODY_BYTES]);
        return message;
    }

    /** Messages a second at the consumer, which checks that each producer's come in order. */
    private static double rate(String url, Session far, int producers, int mode, long warmUpMs,
                               long measureMs) throws Exception {
        Queue queue = far.createQueue("load");
        var window = new Semaphore(WINDOW_MESSAGES);
        var received = new AtomicLong();
        var expected = new long[producers];
        far.createConsumer(queue).setMessageListener(message -> {
            try {
                if (message.getLongProperty("n") != expected[message.getIntProperty("from")]++) {
                    throw new JMSException("a message is missing, repeated or out of order");
                }
            } catch (JMSException error) {
                fail(error);
            }
            received.incrementAndGet();
            window.release();
        });
        for (int index = 0; index < producers; ++index) {
            Session near = open(url);
            int from = index;
            new Thread(() -> produce(near, queue, mode, from, window)).start();
        }
        Thread.sleep(warmUpMs);
        long before = received.get();
        long began = System.nanoTime();
        Thread.sleep(measureMs);
        return (received.get() - before) * 1e9 / (System.nanoTime() - began);
    }

    private static void produce(Session session, Queue queue, int mode, int from, Semaphore window) {
        try {
            MessageProducer producer = producer(session, mode);
            for (long number = 0;; ++number) {
                BytesMessage message = message(session);
                message.setIntProperty("from", from);
                message.setLongProperty("n", number);
                window.acquire();
                producer.send(queue, message);
            }
        } catch (JMSException | InterruptedException error) {
            fail(error);
        }
    }

    /** The median, of one request at a time to a queue, with its reply to a temporary queue. */
    private static double roundTripUs(Session near, Session far, long warmUpMs, long measureMs)
        throws JMSException {
        Queue requests = far.createQueue("requests");
        MessageProducer replier = producer(far, DeliveryMode.NON_PERSISTENT);
        far.createConsumer(requests).setMessageListener(request -> {
            try {
                replier.send(request.getJMSReplyTo(), message(far));
            } catch (JMSException error) {
                fail(error);
            }
        });
        Queue replyTo = near.createTemporaryQueue();
        MessageConsumer replies = near.createConsumer(replyTo);
        MessageProducer requester = producer(near, DeliveryMode.NON_PERSISTENT);
        var times = java.util.stream.LongStream.builder();
        long from = System.nanoTime() + warmUpMs * 1_000_000;
        for (long began; (began = System.nanoTime()) - from < measureMs * 1_000_000;) {
            BytesMessage request = message(near);
            request.setJMSReplyTo(replyTo);
            requester.send(requests, request);
            replies.receive();
            if (began - from >= 0) {
                times.add(System.nanoTime() - began);
            }
        }
        long[] sorted = times.build().toArray();
        Arrays.sort(sorted);
        return sorted[sorted.length / 2] / 1e3;
    }
}
