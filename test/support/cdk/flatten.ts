/**
 * One template of all resources, a nested one's id being `STACK/ID`. There, `after` lists what a resource waits
 * for, and a nested stack's own id stands for its completion. `nested` has the templates by their stacks' ids.
 */
export function flatten(root, nested) {
  const Resources = {};
  for (const [logicalId, resource] of Object.entries(root.Resources))
    Resources[logicalId] = { ...resource, after: awaitedBy(resource, root) };
  for (const [name, template] of Object.entries(nested)) {
    const holder = Resources[name];
    const before = [...holder.after];
    for (const [logicalId, resource] of Object.entries(template.Resources)) {
      const own = awaitedBy(resource, template).map((one) => `${name}/${one}`);
      const Properties = lifted(resource.Properties, name, template, holder.Properties.Parameters);
      Resources[`${name}/${logicalId}`] = { ...resource, Properties, after: [...before, ...own] };
      holder.after.push(`${name}/${logicalId}`);
    }
  }
  return { Resources };
}

function awaitedBy({ Properties = {}, DependsOn = [] }, { Resources }) {
  const named = [...JSON.stringify(Properties).matchAll(/"(?:Ref":|Fn::GetAtt":\[)"(\w+)"/g)].map(
    ([, one]) => one,
  );
  return [...new Set([...DependsOn, ...named])].filter((one) => one in Resources);
}

function lifted(properties, name, { Resources }, parameters = {}) {
  return JSON.parse(JSON.stringify(properties), (_, value) => {
    if (value?.Ref in parameters) return parameters[value.Ref];
    if (value?.Ref in Resources) return { Ref: `${name}/${value.Ref}` };
    const [target, attribute] = value?.['Fn::GetAtt'] ?? [];
    return target ? { 'Fn::GetAtt': [`${name}/${target}`, attribute] } : value;
  });
}
