# The backend's middleware serves AAuth's endpoints too, so this one port is the whole resource.
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector:
    app.kubernetes.io/name: api
  ports:
    - {name: http, port: 80, targetPort: http}
