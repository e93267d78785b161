"""What makes lipwire of use with no program: MQTT, Wyoming, actions and feedback sounds."""
