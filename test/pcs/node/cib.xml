<cib validate-with="pacemaker-3.7" admin_epoch="0" epoch="1" num_updates="0">
  <configuration>
    <crm_config>
      <cluster_property_set id="cib-bootstrap-options">
        <nvpair id="deadtime" name="dc-deadtime" value="2s"/>
        <nvpair id="fencing" name="stonith-enabled" value="{{not .NoFencing}}"/>
        <nvpair id="fence-action" name="stonith-action" value="off"/>
      </cluster_property_set>
    </crm_config>
    <nodes/>
    <resources>
      {{- if not .NoFencing}}
      <primitive id="fence" class="stonith" type="fence_lab">
        <instance_attributes id="fence-params">
          <nvpair id="fence-hosts" name="pcmk_host_list" value="{{range .Nodes}}{{.Name}} {{end}}"/>
        </instance_attributes>
      </primitive>
      {{- end}}
    </resources>
    <constraints/>
  </configuration>
  <status/>
</cib>
