import { type Existing, type Infer, type Provider, Resource, s, type State } from "sinter-sdk";

const properties = s.object({
  name: s.string({ description: "Whom to greet.", minLength: 1 }),
  greeting: s.string({ default: "Hello" }),
});
const attributes = s.object({ message: s.string() });

type Properties = Infer<typeof properties>;
type Attributes = Infer<typeof attributes>;

export class Greeting extends Resource<Properties, Attributes> {
  description = "A message for somebody.";
  properties = properties;
  attributes = attributes;
  repeatableCreate = true;

  create(properties: Properties): State<Attributes> {
    return { id: this.context.uniqueName, attributes: greet(properties) };
  }

  update(old: Existing<Properties, Attributes>, properties: Properties): State<Attributes> {
    return { id: old.state.id, attributes: greet(properties) };
  }

  delete(): void {}
}

function greet({ greeting, name }: Properties): Attributes {
  return { message: `${greeting}, ${name}!` };
}

export default { name: "my-provider", version: "0.1.0", types: { Greeting } } satisfies Provider;
