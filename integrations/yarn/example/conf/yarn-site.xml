<?xml version="1.0" encoding="UTF-8"?>
<!-- The URL and the token come from HEDDLE_URL and HEDDLE_TOKEN, unless heddle.url and heddle.token are set here. -->
<configuration>
  <property>
    <name>yarn.ipc.rpc.class</name>
    <value>heddle.yarn.HeddleRpc</value>
  </property>
</configuration>
