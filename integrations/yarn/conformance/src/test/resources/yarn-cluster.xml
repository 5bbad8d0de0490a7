<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- Storage for a restart, and no pause after one -->
  <property name="yarn.resourcemanager.recovery.enabled" value="true"/>
  <property name="yarn.resourcemanager.store.class" value="org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore"/>
  <property name="yarn.resourcemanager.fs.state-store.uri" value="file://${suite.directory}/state"/>
  <property name="yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms" value="0"/>
  <property name="yarn.resourcemanager.connect.retry-interval.ms" value="100"/>
  <property name="yarn.resourcemanager.connect.max-wait.ms" value="60000"/>
  <property name="ipc.client.connect.retry.interval" value="100"/>
  <property name="yarn.client.application-client-protocol.poll-interval-ms" value="20"/>
  <property name="hadoop.tmp.dir" value="${suite.directory}/tmp"/>

  <!-- Opportunistic containers and labels -->
  <property name="yarn.resourcemanager.opportunistic-container-allocation.enabled" value="true"/>
  <property name="yarn.resourcemanager.nm-container-queuing.sorting-nodes-interval-ms" value="50"/>
  <property name="yarn.nodemanager.opportunistic-containers-max-queue-length" value="10"/>
  <property name="yarn.node-labels.enabled" value="true"/>
  <property name="yarn.node-labels.fs-store.root-dir" value="file://${suite.directory}/labels"/>
  <property name="yarn.node-attribute.fs-store.root-dir" value="file://${suite.directory}/attributes"/>

  <!-- The scheduler. A quarter of the two nodes without a label is 4 GB -->
  <property name="yarn.scheduler.minimum-allocation-mb" value="128"/>
  <property name="yarn.scheduler.capacity.resource-calculator" value="org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"/>
  <property name="yarn.scheduler.capacity.schedule-asynchronously.enable" value="false"/>
  <property name="yarn.scheduler.capacity.node-locality-delay" value="0"/>
  <property name="yarn.scheduler.capacity.maximum-am-resource-percent" value="1"/>
  <property name="yarn.scheduler.capacity.root.queues" value="default,small"/>
  <property name="yarn.scheduler.capacity.root.accessible-node-labels.fast.capacity" value="100"/>
  <property name="yarn.scheduler.capacity.root.default.capacity" value="75"/>
  <property name="yarn.scheduler.capacity.root.default.user-limit-factor" value="-1"/>
  <property name="yarn.scheduler.capacity.root.default.accessible-node-labels" value="fast"/>
  <property name="yarn.scheduler.capacity.root.default.accessible-node-labels.fast.capacity" value="100"/>
  <property name="yarn.scheduler.capacity.root.small.capacity" value="25"/>
  <property name="yarn.scheduler.capacity.root.small.maximum-capacity" value="25"/>

  <!-- NodeManagers. They check memory by sampling only if told not to leave it to cgroups -->
  <property name="yarn.nodemanager.address" value="127.0.0.1:0"/>
  <property name="yarn.nodemanager.localizer.address" value="127.0.0.1:0"/>
  <property name="yarn.nodemanager.local-dirs" value="${suite.directory}/${suite.node}/local"/>
  <property name="yarn.nodemanager.log-dirs" value="${suite.directory}/${suite.node}/logs"/>
  <property name="yarn.nodemanager.remote-app-log-dir" value="${suite.directory}/aggregated"/>
  <property name="yarn.nodemanager.log.retain-seconds" value="0"/>
  <property name="yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage" value="100"/>
  <property name="yarn.nodemanager.vmem-check-enabled" value="false"/>
  <property name="yarn.nodemanager.resource.memory.enforced" value="false"/>
  <property name="yarn.nodemanager.container-monitor.interval-ms" value="1000"/>
  <property name="yarn.nodemanager.sleep-delay-before-sigkill.ms" value="50"/>
  <property name="yarn.nodemanager.process-kill-wait.ms" value="500"/>
  <property name="yarn.nodemanager.log-container-debug-info.enabled" value="false"/>
  <property name="yarn.nodemanager.admin-env" value="JAVA_HOME=${java.home}"/>
</configuration>
