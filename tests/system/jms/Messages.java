import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.Serializable;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;

/** JMS messages to and from JSON. A value that JSON has no type for is written {"short": 7}. */
final class Messages {
    private static final JsonNodeFactory NODES = JsonNodeFactory.instance;

    /** A topic, unless the name starts like queue:// or temp-topic://. */
    static Destination destination(JsonNode name) {
        return ActiveMQDestination.createDestination(name.asText(), ActiveMQDestination.TOPIC_TYPE);
    }

    static Message fromJson(Session session, JsonNode json) throws JMSException, IOException {
        Message message = withBody(session, json.get("kind").asText(), json.get("body"));
        for (var property : values(json.path("properties")).entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        message.setJMSCorrelationID(json.path("correlation_id").textValue());
        message.setJMSType(json.path("type").textValue());
        if (json.hasNonNull("reply_to")) {
            message.setJMSReplyTo(destination(json.get("reply_to")));
        }
        return message;
    }

    static ObjectNode toJson(Message message) throws JMSException {
        ObjectNode json = NODES.objectNode()
            .put("id", message.getJMSMessageID())
            .put("destination", Objects.toString(message.getJMSDestination(), null))
            .put("reply_to", Objects.toString(message.getJMSReplyTo(), null))
            .put("correlation_id", message.getJMSCorrelationID())
            .put("type", message.getJMSType())
            .put("priority", message.getJMSPriority())
            .put("timestamp", message.getJMSTimestamp())
            .put("expiration", message.getJMSExpiration())
            .put("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT)
            .put("redelivered", message.getJMSRedelivered())
            .put("deliveries", message.getIntProperty("JMSXDeliveryCount"))
            .put("first_of_group", message.getBooleanProperty("JMSXGroupFirstForConsumer"))
            .put("compressed", ((ActiveMQMessage) message).isCompressed());
        ObjectNode properties = json.putObject("properties");
        for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements();) {
            String name = (String) names.nextElement();
            properties.set(name, typed(message.getObjectProperty(name)));
        }
        return json;
    }

    static ObjectNode toJsonWithBody(Message message) throws JMSException {
        ObjectNode json = toJson(message);
        if (message instanceof TextMessage text) {
            json.put("kind", "text").put("body", text.getText());
        } else if (message instanceof BytesMessage bytes) {
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            json.put("kind", "bytes").set("body", typed(body));
        } else if (message instanceof MapMessage map) {
            ObjectNode body = json.put("kind", "map").putObject("body");
            for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements();) {
                String name = (String) names.nextElement();
                body.set(name, typed(map.getObject(name)));
            }
        } else if (message instanceof ObjectMessage object) {
            json.put("kind", "object").set("body", typed(object.getObject()));
        } else if (message instanceof StreamMessage stream) {
            readAll(stream, json.put("kind", "stream").putArray("body"));
        } else {
            json.put("kind", "empty").putNull("body");
        }
        return json;
    }

    private static void readAll(StreamMessage stream, ArrayNode items) throws JMSException {
        try {
            while (true) {
                items.add(typed(stream.readObject()));
            }
        } catch (MessageEOFException end) {
            // JMS has no other way to tell where a stream ends.
        }
    }

    private static Message withBody(Session session, String kind, JsonNode body)
        throws JMSException, IOException {
        switch (kind) {
        case "text":
            return session.createTextMessage(body.textValue());
        case "bytes":
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes((byte[]) value(body));
            return bytes;
        case "map":
            MapMessage map = session.createMapMessage();
            for (var entry : values(body).entrySet()) {
                map.setObject(entry.getKey(), entry.getValue());
            }
            return map;
        case "object":
            return session.createObjectMessage((Serializable) value(body));
        case "stream":
            StreamMessage stream = session.createStreamMessage();
            for (JsonNode item : body) {
                stream.writeObject(value(item));
            }
            return stream;
        case "empty":
            return session.createMessage();
        default:
            throw new IllegalArgumentException("no such kind of message: " + kind);
        }
    }

    private static Map<String, Object> values(JsonNode object) throws IOException {
        Map<String, Object> values = new LinkedHashMap<>();
        for (var fields = object.fields(); fields.hasNext();) {
            var field = fields.next();
            values.put(field.getKey(), value(field.getValue()));
        }
        return values;
    }

    private static Object value(JsonNode json) throws IOException {
        if (json.isNull() || json.isTextual()) {
            return json.textValue();
        }
        if (json.isBoolean()) {
            return json.booleanValue();
        }
        if (!json.isObject()) {
            throw new IllegalArgumentException("this needs a type: " + json);
        }
        String type = json.fieldNames().next();
        JsonNode value = json.get(type);
        return switch (type) {
            case "byte" -> (byte) value.intValue();
            case "short" -> value.shortValue();
            case "integer" -> value.intValue();
            case "long" -> value.longValue();
            case "float" -> value.floatValue();
            case "double" -> value.doubleValue();
            case "character" -> value.asText().charAt(0);
            case "base64" -> value.binaryValue();
            default -> throw new IllegalArgumentException("no such type: " + type);
        };
    }

    private static JsonNode typed(Object value) {
        if (value == null || value instanceof String || value instanceof Boolean) {
            return NODES.pojoNode(value);
        }
        String type = value instanceof byte[] ? "base64" : value.getClass().getSimpleName();
        return NODES.objectNode().putPOJO(type.toLowerCase(Locale.ROOT), value);
    }
}
