import type { JSX } from "preact";
import { Field, useSubmit } from "../parts/forms.tsx";
import { Heading } from "../parts/layout.tsx";
import { addressedCluster, type Credentials, DEFAULT_CLUSTER, savedCredentials } from "../session.ts";

interface Props {
  /** Why the last token did not do. */
  reason?: string;
  onSubmit(credentials: Credentials): Promise<void>;
}

export function SignIn({ reason, onSubmit }: Props): JSX.Element {
  // What is still saved could not be checked, so one press tries it again.
  const saved = savedCredentials();
  const { submit, isBusy } = useSubmit(({ token = "", cluster }) =>
    onSubmit({ token, cluster: cluster || DEFAULT_CLUSTER }),
  );
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="icon.svg" alt="" width="40" height="40" />
        <Heading title="Sign in to Heddle" />
        <Field label="Token" name="token" type="password" defaultValue={saved?.token} required autofocus />
        <Field label="Cluster" name="cluster" defaultValue={addressedCluster()} />
        {reason !== undefined && !isBusy && (
          <p class="notice bad" role="alert">
            {reason}
          </p>
        )}
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="quiet">
          <code>heddle dashboard</code> prints a link that signs you in. An admin can make you a token with{" "}
          <code>heddle token create</code>.
        </p>
      </form>
    </main>
  );
}
